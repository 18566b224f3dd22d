"""Run on a node: sends the frames on standard input, one a line in hex, out of a port."""

import socket
import sys
import time

with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as port:
    port.bind((sys.argv[1], 0))
    for line in sys.stdin:
        port.send(bytes.fromhex(line))
        time.sleep(0.001)  # so that no buffer spares the receiver any of them
