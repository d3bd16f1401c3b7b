"""Draws the loaders side by side, in rows a second."""

from pathlib import Path

from matplotlib.figure import Figure as Canvas

from .figures import Figure

NAMES = {"Django": "django-import-export", r"\copy": r"psql \copy"}


def draw(figures: list[Figure], path: Path) -> None:
    rates: dict[str, float] = {}
    for start, rows in (("1M-row CSV,", 1_000_000), ("100,000-row CSV", 100_000)):
        for figure in (figure for figure in figures if figure.what.startswith(start)):
            for name, seconds in figure.seconds.items():
                rates.setdefault(NAMES.get(name, name), rows / seconds)
    names = sorted(rates, key=lambda name: rates[name])
    canvas = Canvas(figsize=(7, 2.6), layout="constrained")
    axes = canvas.subplots()
    bars = axes.barh(
        names, [rates[name] for name in names], color=["#1f6f5c" if name == "Waybill" else "#aab2b8" for name in names]
    )
    axes.bar_label(bars, fmt="{:,.0f}", padding=4)
    axes.set_title("CSV rows loaded a second", loc="left")
    axes.set_xticks([])
    axes.margins(x=0.12)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    canvas.savefig(path, dpi=130, metadata={"Software": None})
