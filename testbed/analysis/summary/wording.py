"""Phrases that the summary's sentences share."""


def in_trials(count: int, trials: int) -> str:
    return "in every trial" if count == trials else f"in {count} of {trials} trials"


def sentences(*clauses: str) -> str:
    """A sentence for each clause that is not empty. None may begin with a name that a user gave."""
    return " ".join(f"{clause[0].upper()}{clause[1:]}." for clause in clauses if clause)


def link_seconds(seconds: float) -> str:
    """The number alone, since a list gives the unit only once."""
    if seconds < 1:
        return f"{seconds:.2g}"
    return f"{seconds:.0f}" if seconds >= 100 else f"{seconds:.1f}"
