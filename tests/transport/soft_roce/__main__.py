"""The guest's program. It runs each case of a JSON file with each side as the sender.

It prints what happened as JSON, and judges nothing.
"""

import ctypes
import json
import sys
import time
from contextlib import closing
from pathlib import Path

from tests.transport.soft_roce.cable import OTHER, Cable
from tests.transport.soft_roce.case import Case
from tests.transport.soft_roce.ends import Ours, Rxe

POLL_S, GIVE_UP_S = 0.005, 15
LINGER_S = 0.05  # for any packet that follows the completion
MCL_CURRENT = 1


def run(case, sender, cable):
    with closing(Rxe(case, cable)) as rxe, closing(Ours(case, rxe.number)) as ours:
        ends, wire, took_s = {"rxe": rxe, "ours": ours}, {"rxe": [], "ours": []}, None
        began = time.monotonic()
        for message in case.contents():
            ends[sender].post(message)
        deadline = began + GIVE_UP_S
        while time.monotonic() < deadline:
            for side, frame in cable.take(POLL_S):
                arriving = impaired(frame, len(wire[side]), case) if side == sender else frame
                wire[side].append(frame.hex())
                if arriving:
                    ends[OTHER[side]].on_frame(arriving)
            rxe.poll()
            ours.poll()
            if took_s is None and ends[sender].status is not None:
                took_s, deadline = time.monotonic() - began, time.monotonic() + LINGER_S
        return {
            "status": ends[sender].status,
            "took_s": took_s,
            "sent": wire[sender],
            "replies": wire[OTHER[sender]],
            "received": [(data.hex(), word) for data, word in ends[OTHER[sender]].received],
            "malformed": ours.port.dropped["malformed"],
        }


def impaired(frame, index, case):
    if index in case.damaged:
        return frame[:-8] + bytes([frame[-8] ^ 1]) + frame[-7:]
    return None if index in case.lost else frame


def main():
    cases = {name: Case(*case) for name, case in json.loads(Path(sys.argv[1]).read_text()).items()}
    cable = Cable()
    # The clock skips ahead while a file is read, so no code may be left to page in later.
    assert ctypes.CDLL(None).mlockall(MCL_CURRENT) == 0
    outcomes = {name: {side: run(cases[name], side, cable) for side in OTHER} for name in cases}
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main()
