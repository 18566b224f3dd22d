"""What runs a campaign's nodes: one of a live lab's backends, or the simulator."""

from typing import Literal, NamedTuple, get_args

from testbed.errors import InputError, did_you_mean, quote

Kind = Literal["netns", "mininet", "docker", "sim"]


class BackendChoice(NamedTuple):
    kind: Kind = "netns"
    image: str | None = None
    """For `docker`, what the hosts run."""

    @property
    def simulated(self) -> bool:
        return self.kind == "sim"

    def check(self) -> None:
        if self.kind not in get_args(Kind):
            hint = did_you_mean(self.kind, get_args(Kind))
            raise InputError(f"there is no backend {quote(self.kind)}; {hint}")
        if self.kind == "docker" and not self.image:
            raise InputError(
                "the docker backend needs an image for its hosts, as in --image debian"
            )
        if self.kind != "docker" and self.image:
            raise InputError("only the docker backend takes an image; add --backend docker")


NETNS = BackendChoice()
