"""An import whose rows go through a hook."""

import json
import sys
from collections.abc import Iterator
from functools import partial

from .figures import Figure
from .imports import million, waybill
from .stack import Stack, peak_megabytes


def hook(stack: Stack) -> Iterator[Figure]:
    (file, loads), config = million(stack), stack.folder / "hook.toml"
    command = json.dumps([sys.executable, "-m", "suite.idle_hook"])
    config.write_text(f'kinds.hooked = {{ table = "orders", hook.command = {command} }}')

    def own_seconds() -> float:
        """Those of the last run's processes."""
        notes = list(stack.folder.glob("hook-*.seconds"))
        seconds = sum(float(note.read_text()) for note in notes)
        for note in notes:
            note.unlink()
        return seconds

    hooked = partial(loads.seconds, ["env", f"WAYBILL_CONFIG={config}", "waybill", "submit", "hooked", file])
    with stack.worker(WAYBILL_CONFIG=str(config)) as worker:
        medians = stack.medians({"plain": partial(loads.seconds, waybill(file)), "hooked": hooked, "hook": own_seconds})
        times = medians["hooked"] / (medians["plain"] + medians["hook"])
        yield Figure("1M rows through a hook that does nothing, to the import plus the hook", times, "times", medians)
        yield Figure("worker's peak memory in that", peak_megabytes(worker), "MB")
