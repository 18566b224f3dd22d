"""What a run comes to: its judgements, and the one word that they add up to."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from testbed.analysis.expectations import Judgement, Verdict, judge
from testbed.analysis.tables import Tables
from testbed.spec.expect import Expectation


@dataclass(frozen=True)
class Gate:
    judgements: list[Judgement]
    failed_trials: dict[str, str]
    """With the reason for each."""

    @classmethod
    def of(cls, tables: Tables, expect: Iterable[Expectation], planned: int) -> "Gate":
        """A run that is not whole can fail, but cannot pass."""
        judgements = [judge(expectation, tables) for expectation in expect]
        if (found := tables.trials["trial"].nunique()) < planned:
            detail = f"{found} of {planned} have; finish the rest with --resume"
            judgements.append(Judgement("every trial has run", "inconclusive", detail))
        failed = tables.trials[tables.trials["status"] == "error"]
        return cls(judgements, dict(zip(failed["trial"], failed["reason"], strict=True)))

    @property
    def verdict(self) -> Verdict | Literal["error"]:
        verdicts = {judgement.verdict for judgement in self.judgements}
        if self.failed_trials:
            return "error"
        return "fail" if "fail" in verdicts else "inconclusive" if verdicts - {"pass"} else "pass"
