"""The order of a tune's work: plan and refuse, search, confirm, check live, and measure margins."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

from testbed.errors import InputError, MachineError
from testbed.search.options import OnStep, Options
from testbed.search.settings import (
    TRIAL_KEYS,
    Axes,
    Setting,
    expand,
    for_named_detectors,
    split_sweep,
)
from testbed.search.stand_in import replaced_daemons
from testbed.search.store import Store
from testbed.search.trials import Runner, sending_ns, warning_once, why_no_lab
from testbed.search.tune import live, margins
from testbed.search.tune.contenders import Contender, Seeds, estimate_s, plan_all, plan_setting
from testbed.search.tune.output import Tuning, conclude
from testbed.search.tune.ranking import Noise
from testbed.search.tune.result import MOST_ROWS, Findings
from testbed.search.tune.score import Tried, against_the_quickest, try_on
from testbed.search.tune.values import parse_all
from testbed.spec.document import Node
from testbed.spec.load import CampaignFile
from testbed.spec.units import S
from testbed.text.durations import format_seconds
from testbed.text.wording import counted

_SIMULATED_SEEDS, _LIVE_SEEDS = 8, 3
_LIVE_NOISE = 0.01
_MOST_CHECKED = 4
_MARGIN_TRIALS = 60  # for the progress line only


class Tune:
    """Making one plans every trial and refuses what cannot be done. Nothing runs until `run`."""

    def __init__(self, file: CampaignFile, vary: Sequence[str], options: Options) -> None:
        self._options, self._limit_ns = options, file.campaign.workload.stall_limit_ns
        varied = parse_all(vary)
        _refuse_conditions(varied)
        choices, conditions = split_sweep(file)
        conditions = {key: it for key, it in conditions.items() if key not in varied}
        settings = expand(_open_to(file, varied), choices | varied, conditions)
        settings = for_named_detectors(settings, list(varied))
        if len(settings) < 2 and not varied:
            raise InputError(
                "there is nothing to choose between; add --vary KEY=VALUES, as in "
                "--vary workload.stall_limit.ib_timeout=16..22"
            )
        self._unchanged, reference = _as_written(file, conditions, settings)
        with warning_once():
            self._plan(file, settings, reference)
        request = ["tune", file.campaign.as_written(), [it.values for it in settings]]
        self._store = Store(options.out, [*request, options.backend], resume=options.resume)
        self._unscaled: dict[Setting, Tried] = {}

    @property
    def kept(self) -> int:
        return len(self._store.kept)

    @property
    def headline(self) -> str:
        found = self._found
        where = f"live, since {found.why_live}" if found.why_live else "in the simulator"
        settings = counted(len(self._contenders), "setting")
        return f"{found.campaign.name}: {settings} on {len(found.seeds.search)} seeds, {where}"

    @property
    def steps_s(self) -> list[float]:
        """The planned length of each step that `run` will announce."""
        seeds, first = self._found.seeds, self._contenders[0]
        checks = [self._found.campaign.duration / S * 2] * 2 * self._options.may_build_a_lab
        searching = [estimate_s(it.on(seeds.search)) for it in self._contenders]
        measuring = _MARGIN_TRIALS * (first.plan.trial_s if first.plan.simulated else 0.05)
        finalists = 2 if self._found.why_live else min(len(searching), MOST_ROWS)
        return [*searching, finalists * estimate_s(first.on(seeds.fresh)), *checks, measuring]

    def run(self, on_step: OnStep = lambda name: None) -> Tuning:
        found, options = self._found, self._options
        left_s = options.live_budget_s - (self._searching_s() if found.why_live else 0)
        runner = Runner(self._store, options.lab, left_s)
        with self._store.opened(), warning_once():
            self._search(runner, on_step)
            on_step("confirming on fresh seeds")
            self._confirm(runner)
            self._check_live(runner, on_step)
            on_step("measuring the margins")
            self._measure(runner)
            return conclude(found, runner)

    def _plan(self, file: CampaignFile, settings: list[Setting], reference: Setting | None) -> None:
        options, own = self._options, file.campaign.seeds
        seeds, why_live = Seeds.of(own, _SIMULATED_SEEDS), None
        contenders: list[Contender] = []
        if options.may_simulate:
            self._check_trials(settings, seeds)
            contenders, refused = plan_all(settings, seeds, self._limit_ns, simulated=True)
            if options.may_build_a_lab:
                why_live = self._why_live(settings, refused)
        else:
            why_live = f"--backend is {options.backend}"
        if why_live:
            seeds = Seeds.of(own, _LIVE_SEEDS)
            contenders, refused = plan_all(settings, seeds, self._limit_ns, simulated=False)
        if not contenders:
            raise next(iter(refused.values()))
        extra, _ = plan_all(
            filter(None, [reference]), seeds, self._limit_ns, simulated=not why_live
        )
        self._contenders = contenders + extra
        noise = _noise(contenders[0])
        self._found = Findings(file.campaign, seeds, noise, refused, why_live, reference=reference)
        if why_live:
            self._check_live_search()

    def _why_live(self, settings: list[Setting], refused: dict[Setting, InputError]) -> str | None:
        """A search is live if a lab can run a setting that the simulator cannot run as it is."""
        for setting in settings:
            daemons = replaced_daemons(setting.campaign) if setting.files else []
            if daemons or setting in refused:
                with suppress(InputError, ImportError):
                    plan_setting(setting, [1], self._limit_ns, simulated=False)
                    if daemons:
                        return f"the simulator cannot run {daemons[0]}"
                    return f"the simulator refuses it ({refused[setting]})"
        return None

    def _check_trials(self, settings: list[Setting], seeds: Seeds) -> None:
        campaigns = [file.campaign for setting in settings for _, file in setting.files]
        each_seed = sum(len(it.faults_by_scenario) * len(it.detectors) for it in campaigns)
        if (trials := each_seed * len(seeds.search + seeds.fresh)) > self._options.budget:
            raise InputError(
                f"{len(settings)} settings may need {trials:,} trials, past the budget of "
                f"{self._options.budget:,}; list fewer values, or raise --budget"
            )

    def _searching_s(self) -> float:
        return sum(estimate_s(it.on(self._found.seeds.search)) for it in self._contenders)

    def _check_live_search(self) -> None:
        found, options = self._found, self._options
        needed_s = self._searching_s()
        daemons = any(replaced_daemons(it.setting.campaign) for it in self._contenders)
        advice = "; --backend sim would put a heartbeat with the same timers in its place" * daemons
        for contender in self._contenders[:2]:
            busy = filter(None, [live.busy_trial(contender, found.seeds.fresh[0])])
            needed_s += estimate_s([*contender.on(found.seeds.fresh), *busy])
        if needed_s > options.live_budget_s:
            raise InputError(
                f"the search must be live, since {found.why_live}, and would take about "
                f"{format_seconds(needed_s)}, past the budget of {options.live_budget}; list fewer "
                f"values, or raise --live-budget{advice}"
            )
        if lack := why_no_lab([it.plan for it in self._contenders], options.lab):
            raise MachineError(lack + advice)

    def _try(self, runner: Runner, contender: Contender, seeds: Sequence[int]) -> None:
        self._unscaled[contender.setting] = try_on(
            runner, contender, seeds, is_unchanged=contender.setting in self._unchanged
        )

    def _compare(self) -> None:
        scaled = against_the_quickest(list(self._unscaled.values()))
        self._found.tried = dict(zip(self._unscaled, scaled, strict=True))

    def _search(self, runner: Runner, on_step: OnStep) -> None:
        for contender in self._contenders:
            on_step(contender.setting.name)
            self._try(runner, contender, self._found.seeds.search)
        self._compare()

    def _confirm(self, runner: Runner) -> None:
        """Add the fresh seeds to whichever settings lead, until those that lead have had them."""
        found = self._found
        for _ in self._contenders:
            if not (pending := [it for it in self._leaders() if not found.is_confirmed(it)]):
                return
            for tried in pending:
                fresh = tried.contender.on(found.seeds.fresh)
                if not found.why_live or runner.spend(estimate_s(fresh)):
                    self._try(runner, tried.contender, found.seeds.search + found.seeds.fresh)
            self._compare()

    def _leaders(self) -> list[Tried]:
        found = self._found
        finalists, ranking = found.finalists(), found.ranking()
        if found.why_live:
            return finalists
        if not ranking:
            return found.leading()
        if ranking.winner.lost:  # counts of lost jobs compare only on the same seeds
            rivals = [it for it in found.candidates if it.score.holds]
        else:
            rivals = [it for it in found.candidates if it.score in ranking.equals]
        return list(dict.fromkeys([*found.leading(), *rivals]))

    def _check_live(self, runner: Runner, on_step: OnStep) -> None:
        """Check the finalists. One that fails, or is too quick for a busy CPU, gives way."""
        found = self._found
        if not self._options.may_build_a_lab:
            found.why_unchecked = "--backend is sim"
            return
        jumpy: list[Setting] = []
        for _ in range(_MOST_CHECKED):
            pending = [it for it in found.finalists() if it.contender.setting not in found.checks]
            if not pending or not self._check_one(runner, pending[0].contender, on_step):
                break
            check = found.checks[setting := pending[0].contender.setting]
            if check.failure:
                found.overruled[setting] = check.failure
            elif check.busy_alarms:
                alarms = f"false alarms in the live lab with every core busy: {check.busy_alarms}"
                found.overruled[setting] = alarms
                jumpy.append(setting)
            self._confirm(runner)
        winners = [it.contender.setting for it in found.finalists()[:1]]
        if not winners:  # false alarms alone do not make it true that nothing holds
            for setting in jumpy:
                del found.overruled[setting]

    def _check_one(self, runner: Runner, contender: Contender, on_step: OnStep) -> bool:
        found, seed = self._found, self._found.seeds.fresh[0]
        simulated = None if found.why_live else contender
        try:
            in_lab = plan_setting(contender.setting, [seed], self._limit_ns, simulated=False)
        except (InputError, ImportError) as error:
            found.why_unchecked = f"a live lab refuses the campaign ({error})"
            return False
        trials = [*(in_lab.trials if simulated else ()), live.busy_trial(in_lab, seed)]
        if not runner.spend(needed_s := estimate_s(filter(None, trials))):
            budget = f"past what is left of --live-budget {self._options.live_budget}"
            found.why_unchecked = f"it would take {format_seconds(needed_s)}, {budget}"
            return False
        if lack := why_no_lab([in_lab.plan], self._options.lab):
            found.why_unchecked = f"this machine cannot run it ({lack})"
            return False
        on_step(f"checking {contender.setting.name} live")
        found.checks[contender.setting] = live.check(runner, in_lab, simulated, seed)
        return True

    def _measure(self, runner: Runner) -> None:
        """Margins take many trials, so they are simulated even after a live search."""
        found, finalists = self._found, self._found.finalists()
        for tried in found.leading():
            setting, is_winner = tried.contender.setting, tried in finalists[:1]
            try:
                twin = tried.contender
                if found.why_live:
                    twin = plan_setting(setting, tried.seeds, self._limit_ns, simulated=True)
                own = next(it for it in twin.trials if it.trial.detector == twin.detector)
                found.quiet_pauses[setting] = margins.quiet_pause(runner, own)
                if is_winner or (finalists and tried is found.current):
                    margin = margins.measure(runner, try_on(runner, twin, tried.seeds).outcomes)
                    if is_winner:
                        found.margin = margin
                    else:
                        found.written_margin = margin
            except (InputError, MachineError) as error:
                if is_winner:
                    found.why_no_margin = str(error)


def _refuse_conditions(varied: Axes) -> None:
    for key, nodes in varied.items():
        if key.split(".")[0] in TRIAL_KEYS:
            raise nodes[0].origin.error(
                "this is what a setting must withstand, and nobody can choose it; put it in the "
                "campaign's sweep, and each setting is judged over all its values"
            )


def _open_to(file: CampaignFile, varied: Axes) -> CampaignFile:
    """To vary one of NCCL's settings, a `stall_limit` that is a time gives way to its defaults."""
    tree = deepcopy(file.tree)
    for *steps, _ in (key.split(".") for key in varied if ".stall_limit.ib_" in key):
        node: Node | None = tree
        for step in steps:
            node = node and node.child(step)
        if node and not isinstance(node.value, dict):
            node.value = {}
    return replace(file, tree=tree)


def _as_written(
    file: CampaignFile, conditions: Axes, settings: list[Setting]
) -> tuple[list[Setting], Setting | None]:
    """The settings that change nothing, and one to compare with if `settings` has none."""
    names = {it.campaign.detectors[0].name for it in settings if it.files}
    every = expand(file, {}, conditions)
    written = [it for it in every if it.files and it.campaign.detectors[0].name in names] or every
    same = [it for it in settings if any(map(it.runs_like, written))]
    if same or len(written) > 1 or not written[0].files:
        return same, None
    keys = dict.fromkeys(key for it in settings for key in it.values)
    point = {key: "as written" for key in keys if key not in ("detector", "response")}
    reference = Setting({}, [(point | own, it) for own, it in written[0].files])
    return [reference], reference


def _noise(contender: Contender) -> Noise:
    """Where a stall falls in a step moves its cost by up to one collective's time."""
    plan = contender.plan
    least = sending_ns(plan) / plan.campaign.duration
    return Noise(max(least, 1e-6 if plan.simulated else _LIVE_NOISE), plan.simulated)
