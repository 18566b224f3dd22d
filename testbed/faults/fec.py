"""RS(544,514), Ethernet's forward error correction: from bit errors to lost frames and lost lock.

Bit errors are taken to be independent, which is the code's best case.
"""

import math
from functools import lru_cache

PAYLOAD_BITS = 5120
"""The frame bits in one codeword: its 514 message symbols, less 256b/257b transcoding."""

_SYMBOLS, _CORRECTABLE, _SYMBOL_BITS = 544, 15, 10
_CODEWORDS_TO_LOSE_LOCK = 3  # uncorrectable codewords in a row
# For each uncorrectable number of wrong symbols, the ways to place them in a codeword.
_UNCORRECTABLE = {n: float(math.comb(_SYMBOLS, n)) for n in range(_CORRECTABLE + 1, _SYMBOLS + 1)}


@lru_cache(maxsize=4096)  # every seed asks again
def codeword_loss(ber: float) -> float:
    """The share of codewords with more wrong symbols than the code corrects."""
    wrong = -math.expm1(_SYMBOL_BITS * math.log1p(-ber))
    tail = (
        ways * wrong**count * (1 - wrong) ** (_SYMBOLS - count)
        for count, ways in _UNCORRECTABLE.items()
    )
    return min(1, math.fsum(tail))


def frame_loss(codeword_loss: float, frame_bytes: int) -> float:
    """The share of frames lost. A frame starts anywhere in a codeword, so may span one more."""
    further, odd_bits = divmod(8 * frame_bytes - 1, PAYLOAD_BITS)
    survival = (1 - codeword_loss) ** (further + 1) * (1 - codeword_loss * odd_bits / PAYLOAD_BITS)
    return 1 - survival


def lock_losses_per_s(codeword_loss: float, line_rate_bps: int) -> float:
    return line_rate_bps / PAYLOAD_BITS * codeword_loss**_CODEWORDS_TO_LOSE_LOCK
