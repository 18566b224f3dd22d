"""The campaign that stands for the real job and fabric, and where each of its settings came from.

An option overrides the logs, and the logs override a default.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

from testbed.campaign.speeds import keeps_own_speeds, line_rate_bps
from testbed.detect.kinds.heartbeat import Heartbeat
from testbed.errors import InputError, at_field, quote
from testbed.fabric.generators import generate
from testbed.fabric.graph import Fabric
from testbed.fabric.hostlist import expand, select
from testbed.fabric.spellings import NodeNames
from testbed.faults.traces.lengths import DETECTION_NS
from testbed.incident.nccl import Printed
from testbed.incident.request import Request, parse_time_ns
from testbed.search.campaign_file import as_data
from testbed.search.stand_in import for_simulator
from testbed.spec import limits
from testbed.spec.campaign import Campaign
from testbed.spec.job import IbRetries
from testbed.spec.load import CampaignFile, load_campaign, load_topology
from testbed.spec.retries import MOST_RETRIES, Retries, ib_timeout_ns
from testbed.spec.units import MS, RATE, S
from testbed.spec.workload import SingleJob
from testbed.spec.written import as_text
from testbed.text.durations import format_duration

TIMEOUT_KEY = "workload.stall_limit.ib_timeout"
RETRY_KEY = "workload.stall_limit.ib_retry_cnt"
WATCHDOG_KEY = "workload.watchdog"

_SIZE = "256MiB"
"""An assumption. A step is then short beside a timeout, so the job always has data in flight."""
_BFD = re.compile(r"\s*(\d[\d.]{0,9}) ?([a-z]{0,2}?) ?[x×*,] ?(\d{1,3})\s*")
_FROM_THE_LOGS = ("faults", "scenarios", "sweep", "duration")
_RATES = ("rate", "spine_rate", "core_rate")


class Source(NamedTuple):
    words: str
    is_assumed: bool = False


class Budget(NamedTuple):
    """How long the job waits for a dead path."""

    ib_timeout: int
    ib_retry_cnt: int
    watchdog_ns: int
    compute_ns: int

    @property
    def timeout_ns(self) -> int:
        return ib_timeout_ns(self.ib_timeout)

    @property
    def survives_ns(self) -> int:
        return min(Retries(self.timeout_ns, self.ib_retry_cnt).survives_ns, self.watchdog_ns)

    @property
    def error_ns(self) -> int:
        """How long after its last progress the job fails."""
        return min((self.ib_retry_cnt + 1) * self.timeout_ns, self.watchdog_ns)


def budget_of(campaign: Campaign) -> Budget:
    job = cast(SingleJob, campaign.workload)
    limit = cast(IbRetries, job.stall_limit)
    return Budget(limit.ib_timeout, limit.ib_retry_cnt, job.watchdog, job.compute or 0)


@dataclass(frozen=True)
class Setup:
    campaign: Campaign
    """It has no faults yet."""
    sources: dict[str, Source]
    """By the campaign's keys."""
    hold_ns: int

    @property
    def budget(self) -> Budget:
        return budget_of(self.campaign)

    def unnoticed_ns(self, seen_by: str) -> int:
        """How long a fault had lasted when it was logged, which for a session is its timeout."""
        detector = self.campaign.detectors[0]
        is_bfd = isinstance(detector, Heartbeat) and detector.name != "bgp-hold"
        bfd = cast(Heartbeat, detector) if is_bfd else Heartbeat()
        return {"bfd": bfd.interval * bfd.multiplier, "bgp": self.hold_ns}.get(seen_by, 0)


def load(data: Mapping[str, Any], changes: Sequence[str] = ()) -> CampaignFile:
    return for_simulator(load_campaign(as_text(data), changes))


def real_fabric(request: Request) -> tuple[dict[str, Any], Fabric]:
    """The topology as a campaign writes it, and its fabric. A lab's rates become the real ones."""
    own = [it.removeprefix("topology.") for it in request.settings if it.startswith("topology.")]
    topology = load_topology(request.topology, own)
    written = topology.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)
    written = {"kind": topology.kind} | written
    written.pop("training", None)  # a logged outage includes it
    fabric = generate(topology)
    if keeps_own_speeds(topology):
        fabric = fabric.with_rates(fabric.speed_of)
    if fabric.host_rate_bps >= limits.REAL_BPS:
        return written, fabric
    real_bps = line_rate_bps(topology, fabric, simulated=True)
    for key in _RATES[1:]:
        if rate_bps := getattr(topology, key, None):
            written[key] = RATE.show(rate_bps * real_bps // fabric.host_rate_bps)
    written["rate"] = RATE.show(real_bps)
    return written, generate(load_topology(as_text(written)))


def set_up(
    request: Request,
    topology: dict[str, Any],
    fabric: Fabric,
    printed: Mapping[str, Printed],
    *,
    only_bgp: bool,
) -> Setup:
    """`only_bgp` says that the logs show a hold timer running out, and no sign of BFD."""
    settings = [it for it in request.settings if not it.startswith("topology.")]
    for setting in settings:
        if (key := re.split(r"[.=]", setting.strip())[0]) in (*_FROM_THE_LOGS, "topology"):
            why = "give it with --topology" if key == "topology" else "the logs give the faults"
            raise InputError(f"--set {quote(setting)}: {why}; change the campaign afterwards")
    hold_ns = DETECTION_NS["bgp"]
    if request.bgp_hold is not None:
        hold_ns = parse_time_ns(request.bgp_hold, "--bgp-hold")
    if not 3 * S <= hold_ns <= 180 * S:
        raise InputError("--bgp-hold: must be from 3s to 180s")
    chosen = [*_from_logs(printed), *_from_options(request, fabric)]
    chosen.append(_detector(request, hold_ns, only_bgp=only_bgp))
    job = {"kind": "allreduce", "size": _SIZE, "stall_limit": IbRetries().model_dump()}
    data = {"name": "incident", "topology": topology, "workload": job, "duration": "1s"}
    changes = [f"{key}={as_text(value)}" for key, value, _ in chosen]
    before, after = (load(data, [*changes, *more]).campaign for more in ((), settings))
    _check(after)
    sources = {
        TIMEOUT_KEY: Source("NCCL's current default, since no log gives it", True),
        RETRY_KEY: Source("NCCL's default", True),
        WATCHDOG_KEY: Source("PyTorch's default", True),
        "workload.hosts": Source("all the compute hosts", True),
    } | {key: source for key, _, source in chosen}
    for key in sources:
        if _value(before, key) != _value(after, key) or any(
            it.startswith(f"{key}=") for it in settings
        ):
            sources[key] = Source("from --set")
    return Setup(load(as_data(after)).campaign, sources, hold_ns)


_Choice = tuple[str, Any, Source]


def _from_logs(printed: Mapping[str, Printed]) -> Iterator[_Choice]:
    for name, it in printed.items():
        if name == "default" and "IB_TIMEOUT" not in printed:
            words = f"the default of {it.text}, at {Path(it.file).name}:{it.line}"
            yield TIMEOUT_KEY, it.value, Source(words, True)
        source = Source(f"from {Path(it.file).name}:{it.line}")
        match name:
            case "IB_TIMEOUT":
                yield TIMEOUT_KEY, it.value, source
            case "IB_RETRY_CNT":
                cut = f", whose {it.value} is cut to three bits" * (it.value > MOST_RETRIES)
                yield RETRY_KEY, it.value & MOST_RETRIES, Source(source.words + cut)
            case "IB_QPS_PER_CONNECTION" if 1 <= it.value <= 128:
                yield "workload.qps", it.value, source
            case "IB_RESILIENCY_PORT_FAILOVER" if it.value:
                yield "responses", ["nccl-failover"], source
            case "watchdog_ms":
                limit_ns = min(max(it.value * MS, S), limits.DURATION_NS)
                yield WATCHDOG_KEY, format_duration(limit_ns, "exact"), source


def _from_options(request: Request, fabric: Fabric) -> Iterator[_Choice]:
    if request.ib_timeout is not None:
        yield TIMEOUT_KEY, request.ib_timeout, Source("from --ib-timeout")
    if request.ib_retry_cnt is not None:
        yield RETRY_KEY, request.ib_retry_cnt, Source("from --ib-retry-cnt")
    if request.watchdog is not None:
        if not S <= parse_time_ns(request.watchdog, "--watchdog") <= limits.DURATION_NS:
            raise InputError("--watchdog: must be from 1s to 6h")
        yield WATCHDOG_KEY, request.watchdog, Source("from --watchdog")
    if request.hosts is not None:
        with at_field("hosts"):
            hosts = _named_hosts(request.hosts, fabric)
            if len(hosts) < 2:
                raise InputError("a job needs at least two hosts")
        yield "workload.hosts", hosts, Source("from --hosts")


def _named_hosts(pattern: str, fabric: Fabric) -> list[str]:
    """A scheduler's names often lack the domain that the cabling's have."""
    hosts, names = dict.fromkeys(fabric.hosts), NodeNames(fabric.hosts)
    parts = (names.find(part.strip()) or part for part in expand(pattern))
    return list(dict.fromkeys(host for part in parts for host in select(part, hosts, "host")))


def _detector(request: Request, hold_ns: int, *, only_bgp: bool) -> _Choice:
    name, interval, multiplier = "bfd", "300ms", 3
    source = Source("FRR's default", True)
    if request.bfd is not None:
        if not (match := _BFD.fullmatch(request.bfd)):
            raise InputError(f"--bfd: {quote(request.bfd)} is not like 300msx3")
        interval, multiplier = match[1] + (match[2] or "ms"), int(match[3])
        if not (MS <= parse_time_ns(interval, "--bfd") <= 60 * S and 1 <= multiplier <= 255):
            raise InputError("--bfd: give an interval from 1ms to 60s, and a multiplier up to 255")
        source = Source("from --bfd")
    elif request.bgp_hold or only_bgp:
        name, interval = "bgp-hold", format_duration(hold_ns // 3, "exact")
        assumed = Source("FRR's datacenter profile, since the logs show no BFD", True)
        source = Source("from --bgp-hold") if request.bgp_hold else assumed
    detector = {"kind": "heartbeat", "name": name, "interval": interval, "multiplier": multiplier}
    return "detectors", [detector], source


def _check(campaign: Campaign) -> None:
    job = campaign.workload
    if not (isinstance(job, SingleJob) and isinstance(job.stall_limit, IbRetries)):
        raise InputError("--set: a replay has one collective, whose stall_limit is NCCL's settings")
    if len(campaign.detectors) > 1 or len(campaign.responses) > 1:
        raise InputError("--set: give the one detector and response that the fabric had")


def _value(campaign: Campaign, key: str) -> object:
    value: object = campaign
    for step in key.split("."):
        value = getattr(value, step)
    return value
