"""The two ends of a reliable connection, behind one interface: Linux's verbs, and the product's.

After `poll`, `received` holds an end's messages, and `status` is None until all its sends have
completed or one has failed.
"""

import ctypes
import socket
import time

from pyverbs import enums
from pyverbs.addr import GID, AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.wr import SGE, RecvWR, SendWR

from testbed.spec.retries import Retries, ib_timeout_ns
from testbed.transport.roce.packets import Message
from testbed.transport.roce.requester import QueuePairSettings
from testbed.transport.roce.udp import End, Port
from tests.transport.soft_roce.cable import ADDRESSES, DEVICE, open_frame
from tests.transport.soft_roce.case import IB_TIMEOUT, MTU

_OUR_NUMBER = 0x123456
_MOST_MESSAGES, _LONGEST_MESSAGE, _WINDOW = 16, 64 * MTU, 128
_IPV4_GID = 1  # the first is the link-local address


class Rxe:
    def __init__(self, case, cable):
        self.received, self.status = [], None
        self.on_frame = cable.give_to_rxe
        self._context = Context(name=DEVICE)
        self._domain, self._completions = PD(self._context), CQ(self._context, 2 * _MOST_MESSAGES)
        room = QPCap(max_send_wr=_MOST_MESSAGES, max_recv_wr=_MOST_MESSAGES)
        queues = {"scq": self._completions, "rcq": self._completions}
        self._pair = QP(self._domain, QPInitAttr(enums.IBV_QPT_RC, cap=room, **queues), QPAttr())
        self.number = self._pair.qp_num
        self._pair.to_rts(_attributes(case))
        self._buffers, self._unfinished = [], 0
        for _ in case.messages:
            self._pair.post_recv(RecvWR(**self._work(bytes(_LONGEST_MESSAGE))))

    def post(self, message):
        plain = message.immediate is None
        opcode = enums.IBV_WR_SEND if plain else enums.IBV_WR_SEND_WITH_IMM
        work = SendWR(opcode=opcode, send_flags=enums.IBV_SEND_SIGNALED, **self._work(message.data))
        work.imm_data = socket.htonl(message.immediate or 0)
        self._unfinished += 1
        self._pair.post_send(work)

    def poll(self):
        while self.status is None and (polled := self._completions.poll()[1]):
            (done,) = polled
            if done.status:
                self.status = done.status
            elif done.opcode == enums.IBV_WC_RECV:
                data = ctypes.string_at(self._buffers[done.wr_id].buf, done.byte_len)
                plain = not done.wc_flags & enums.IBV_WC_WITH_IMM
                self.received.append(Message(data, None if plain else socket.ntohl(done.imm_data)))
            else:
                self._unfinished -= 1
                self.status = None if self._unfinished else enums.IBV_WC_SUCCESS

    def close(self):
        self._context.close()

    def _work(self, data):
        """The arguments of a work request, for a new buffer that holds `data`."""
        buffer = MR(self._domain, _LONGEST_MESSAGE, enums.IBV_ACCESS_LOCAL_WRITE)
        ctypes.memmove(buffer.buf, data, len(data))
        self._buffers.append(buffer)
        pieces = [SGE(buffer.buf, len(data), buffer.lkey)]
        return {"wr_id": len(self._buffers) - 1, "num_sge": 1, "sg": pieces}


class Ours:
    def __init__(self, case, peer_number):
        self.received, self.status = [], None
        self.port = Port(ADDRESSES["ours"])
        timeout_ns = ib_timeout_ns(IB_TIMEOUT)
        self._pair = self.port.connect(
            End(ADDRESSES["ours"], _OUR_NUMBER, case.first_psn, None),
            End(ADDRESSES["rxe"], peer_number, case.first_psn, None),
            QueuePairSettings(Retries(timeout_ns, case.retry_count), MTU, _WINDOW, timeout_ns),
            listener=self,
        )

    def post(self, message):
        self._pair.post(message, time.monotonic_ns())

    def on_frame(self, frame):
        self.port.on_datagram(*open_frame(frame), time.monotonic_ns())

    def poll(self):
        self._pair.on_timer(time.monotonic_ns())
        if not self._pair.requester.incomplete:
            self.status = enums.IBV_WC_SUCCESS

    def close(self):
        self.port.close()

    def on_message(self, pair, message, now_ns):
        self.received.append(message)

    def on_retry(self, pair, retry, now_ns):
        if retry.exceeded:
            self.status = enums.IBV_WC_RETRY_EXC_ERR


def _attributes(case):
    peer = GID("0000:0000:0000:0000:0000:ffff:" + socket.inet_aton(ADDRESSES["ours"]).hex(":", 2))
    route = GlobalRoute(dgid=peer, sgid_index=_IPV4_GID, hop_limit=64)
    attributes = QPAttr()
    attributes.ah_attr = AHAttr(port_num=1, is_global=1, gr=route)
    attributes.dest_qp_num = _OUR_NUMBER
    attributes.path_mtu = getattr(enums, f"IBV_MTU_{MTU}")
    attributes.sq_psn = attributes.rq_psn = case.first_psn
    attributes.timeout, attributes.retry_cnt = IB_TIMEOUT, case.retry_count
    return attributes
