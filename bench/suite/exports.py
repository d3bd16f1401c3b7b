"""The cases that export a table."""

from collections.abc import Iterator
from functools import partial

from . import orders
from .figures import Figure, ratio
from .imports import COPY, million
from .stack import Command, Stack, peak_megabytes


def export(output: str) -> Command:
    return ["waybill", "export", "--table", "orders", "--output", output]


def exports(stack: Stack) -> Iterator[Figure]:
    file, loads = million(stack)
    loads.seconds(orders.copy(stack, file))
    with stack.worker() as worker:
        copy = stack.psql(r"\copy orders to 'copy.csv' csv header")
        medians = stack.medians(
            {COPY: partial(stack.seconds, copy), "Waybill": partial(stack.seconds, export("out.csv"))}
        )
        yield ratio(rf"1M-row CSV export, to `{COPY} ... to`", medians, "Waybill", COPY)
        yield Figure("worker's peak memory, 1M-row CSV export", peak_megabytes(worker), "MB")
    with stack.worker() as worker:
        seconds = {"Waybill": stack.seconds(export("out.xlsx"))}
        yield Figure("worker's peak memory, 1M-row xlsx export", peak_megabytes(worker), "MB", seconds=seconds)
    loads.seconds(orders.copy(stack, stack.folder / "out.csv"))
