"""Decides which is wrong when a spare recomputes a rank's gradient and gets another result.

The rank is blamed only if the spare gets its own result twice, and agrees with some other rank.
"""

from collections.abc import Mapping, Sequence

from testbed.health.hosts import Accused


def arbitrate(spare: str, claims: Mapping[str, int], redone: Sequence[Sequence[int]]) -> Accused:
    """Compare each rank's checksum in `claims` with the spare's in `redone`.

    The spare has a second checksum for a rank only where its first differed.
    """
    pairs = zip(claims.items(), redone, strict=True)
    disputed = {host: tries for (host, claim), tries in pairs if tries[0] != claim}
    for host, tries in disputed.items():
        if len(set(tries)) > 1:
            return {spare: f"it redid {host}'s gradient twice, and got 2 different results"}
    if len(disputed) == len(claims):
        return {spare: f"it disagreed with all {len(claims)} ranks about their gradients"}
    agreed = f"agreed with {len(claims) - len(disputed)} of the {len(claims)} ranks"
    return {
        host: f"its gradient's checksum was {claims[host]:08x}; "
        f"{spare} got {tries[0]:08x} twice, and {agreed}"
        for host, tries in disputed.items()
    }
