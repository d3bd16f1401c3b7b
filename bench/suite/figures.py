"""What a case reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field


class Timing(float):
    """Seconds on the clock, with those that the whole machine's processors were busy meanwhile."""

    busy: float = 0


@dataclass
class Figure:
    what: str
    value: float
    unit: str
    # The medians that a ratio comes from, by contender.
    seconds: Mapping[str, float] = field(default_factory=dict)

    def row(self) -> str:
        times = ", ".join(f"{name} {spelt(seconds)}" for name, seconds in self.seconds.items())
        value = f"{self.value:.2f}" if self.value < 10 else f"{self.value:.0f}"
        return f"| {self.what} | {value} {self.unit} | {times} |"


def spelt(seconds: float) -> str:
    return f"{seconds:.3g} s" + (f" ({seconds.busy:.3g})" if isinstance(seconds, Timing) else "")


def ratio(what: str, medians: Mapping[str, float], of: str, to: str) -> Figure:
    return Figure(what, medians[of] / medians[to], "times", {name: medians[name] for name in (of, to)})
