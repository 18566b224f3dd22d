"""A BPF fast path through a cable, where BPF is allowed. It changes nothing but the speed.

Fast detectors send many control frames, and on a healthy cable these skip the mirred join. A silent
cut takes effect with one write to a BPF map, on frames of every kind, whereas adding the cable's
own drop filter takes half a millisecond.
"""

from pathlib import Path

from testbed.linux import attach, bpf, link_requests

_COMPILED = Path(__file__).with_name("programs.json")
_KEYS = 1 << 16


class FastPath:
    def __init__(self) -> None:
        self.available = bpf.load_error(self._load) is None

    def attach_requests(self, ends: list[int]) -> list[bytes]:
        """Requests that attach the program to these middle ends."""
        return [attach.first_on_ingress(end, self._program) for end in ends if self.available]

    def splice_requests(self, ends: list[int], on: bool) -> list[bytes]:
        """Requests that attach or detach the XDP program that joins a light cable's middle ends."""
        return [link_requests.xdp(end, self._splice if on else None) for end in ends]

    def set(self, end: int, exit_end: int | None, dropping: bool) -> None:
        """Say where control frames from `end` leave, if by the fast path, and whether to drop."""
        if self.available:
            first = 2 * (end % _KEYS)
            self._directions.words[first + 1], self._directions.words[first] = (
                dropping,
                exit_end or 0,
            )

    def _load(self) -> None:
        self._directions = bpf.Array(_KEYS, 8)
        self._program = bpf.load_compiled(_COMPILED, "fast_path", directions=self._directions.fd)
        self._splice = bpf.load_compiled(_COMPILED, "splice", bpf.XDP)
