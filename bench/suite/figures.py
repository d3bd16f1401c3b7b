"""What a case reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field


class Timing(float):
    """Seconds on the clock, with the processor seconds meanwhile of the whole machine, of workers and of PostgreSQL."""

    busy: tuple[float, ...] = ()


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
    busy = " / ".join(f"{part:.1f}" for part in seconds.busy) if isinstance(seconds, Timing) else ""
    return f"{seconds:.3g} s" + (f" ({busy})" if busy else "")


def ratio(what: str, medians: Mapping[str, float], of: str, to: str) -> Figure:
    return Figure(what, medians[of] / medians[to], "times", {name: medians[name] for name in (of, to)})
