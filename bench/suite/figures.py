"""What a case reports."""

from dataclasses import dataclass


@dataclass
class Figure:
    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    # The medians that a ratio comes from, by contender.
    seconds: dict[str, float] | None = None

    def row(self) -> str:
        target = f"at most {self.at_most:g}" if self.at_most else f"at least {self.at_least:g}" if self.at_least else ""
        is_missed = self.value > (self.at_most or self.value) or self.value < (self.at_least or self.value)
        times = ", ".join(f"{name} {seconds:.3g} s" for name, seconds in (self.seconds or {}).items())
        value = f"{self.value:.2f}" if self.value < 10 else f"{self.value:.0f}"
        return f"| {self.what} | {value} {self.unit} | {target}{': **missed**' if is_missed else ''} | {times} |"


def ratio(
    what: str, medians: dict[str, float], of: str, to: str, at_most: float | None = None, at_least: float | None = None
) -> Figure:
    return Figure(
        what, medians[of] / medians[to], "times", at_most, at_least, {name: medians[name] for name in (of, to)}
    )
