"""Makes a cable quicker where BPF is allowed, and changes nothing else about it.

Control frames, which fast detectors send so many of, cross a cable that is in perfect order without
the join. And a silent cut takes effect with one write to memory, on frames of every kind, where
adding the cable's own filter takes half a millisecond.
"""

from pathlib import Path

from testbed.linux import attach, bpf, link_requests

_COMPILED = Path(__file__).with_name("programs.json")
_KEYS = 1 << 16


class FastPath:
    def __init__(self) -> None:
        self.available = bpf.refusal(self._load) is None

    def attaching(self, ends: list[int]) -> list[bytes]:
        return [attach.first_on_ingress(end, self._program) for end in ends if self.available]

    def splicing(self, ends: list[int], on: bool) -> list[bytes]:
        """Requests to pass every frame straight across, ahead of any filter and with none."""
        return [link_requests.xdp(end, self._splice if on else None) for end in ends]

    def set(self, end: int, exit_end: int | None, dropping: bool) -> None:
        if self.available:
            first = 2 * (end % _KEYS)
            self._ways.words[first + 1], self._ways.words[first] = dropping, exit_end or 0

    def _load(self) -> None:
        self._ways = bpf.Array(_KEYS, 8)
        self._program = bpf.load_compiled(_COMPILED, "express", ways=self._ways.fd)
        self._splice = bpf.load_compiled(_COMPILED, "splice", bpf.XDP)
