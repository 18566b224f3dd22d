"""Says how far to trust an answer: what it was measured on, and what weakens it."""

from collections.abc import Iterator, Sequence

from testbed.analysis.estimates import MIN_TRIALS
from testbed.analysis.gate import Gate
from testbed.analysis.summary.comparison import MAX_UNEXPLAINED_SHARE
from testbed.analysis.summary.standings import Contest, Fates
from testbed.analysis.summary.transport import rates
from testbed.analysis.summary.wording import sentences
from testbed.analysis.tables import Tables, is_censored
from testbed.text.wording import counted, join


def trust(tables: Tables, gate: Gate, contests: Sequence[Contest] = ()) -> str:
    if tables.trials.empty:
        return "No trial has run."
    doubts = (*_judgements(gate), *_of_trials(tables), *_of_contests(tables, contests))
    return f"{rates(tables.trials)} {sentences(_basis(tables), *doubts)}".lstrip()


def proves_nothing_of_the_job(tables: Tables) -> str:
    """The clause to add if no fault touched a link that the job was using."""
    with_job = tables.faults[tables.faults["outcome"] != "no-job"]
    if with_job.empty or (with_job["in_use"] != "no").any():
        return ""
    return "every fault hit links that the job was not using"


def _basis(tables: Tables) -> str:
    trials, seeds = tables.trials, tables.trials["seed"].nunique()
    # Tables that were stored without the column are of TCP.
    transports = list(trials.dropna(subset="job")["transport"].fillna("TCP").unique())
    over = f"over {join(transports)}" if transports else "with no job"
    words = f"{counted(trials['trial'].nunique(), 'trial')} {over}, from {counted(seeds, 'seed')}"
    if seeds < MIN_TRIALS:
        words += f": too few for an interval, which needs {MIN_TRIALS}"
    return words + ". TCP's stalls are not those of RDMA" * ("TCP" in transports)


def _judgements(gate: Gate) -> Iterator[str]:
    verdicts: list[str] = [judgement.verdict for judgement in gate.judgements]
    for verdict, words in (("fail", "failed"), ("inconclusive", "could not be judged")):
        if count := verdicts.count(verdict):
            yield f"{count} of {counted(len(verdicts), 'expectation')} {words}"


def _of_trials(tables: Tables) -> Iterator[str]:
    trials = tables.trials
    for status, words in (("error", "failed"), ("inconclusive", "came out inconclusive")):
        if count := trials.loc[trials["status"] == status, "trial"].nunique():
            yield f"{counted(count, 'trial')} {words}"
    if len(bounded := trials[is_censored(trials, "goodput")]):
        simulated = bounded["line_rate_goodput"].notna().all()
        yield (
            f"in {counted(bounded['trial'].nunique(), 'trial')}, the lab's slow links spared the "
            "job a timeout, so goodput is an upper bound"
            + ", and the simulator's figure at line rate stands in for it"
            * bool(simulated)
        )
    if wrong := trials["wrong_steps"].sum():
        yield f"the sum was wrong in {counted(wrong, 'step')}"
    if tables.outdated:
        yield "these tables are of an earlier definition, and may read too well"
    yield proves_nothing_of_the_job(tables)


def _of_contests(tables: Tables, contests: Sequence[Contest]) -> Iterator[str]:
    if not contests:
        return
    standings = [standing for contest in contests for standing in contest.entrants]
    compared = {trial for standing in standings for trial in standing.trials["trial"]}
    finished = tables.trials[tables.trials["status"] != "error"]
    if len(left_out := finished[~finished["trial"].isin(compared)]):
        died = Fates.of(left_out).died
        yield (
            f"the ranking leaves out {counted(left_out['trial'].nunique(), 'trial')} that it "
            "could not compare" + f", and the job died in {died} of them" * bool(died)
        )
    if any(it.best[0].figures.unexplained_share > MAX_UNEXPLAINED_SHARE for it in contests):
        yield f"over {MAX_UNEXPLAINED_SHARE:.0%} of the time was lost to no known cause"
    if any(
        (it.tables.trials.groupby("job")["ideal_step_ms"].nunique() > 1).any() for it in contests
    ):
        yield "the job's ideal step differs between contenders, and each goodput is against its own"
