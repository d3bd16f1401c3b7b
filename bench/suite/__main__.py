"""Runs the cases, and prints their figures as a Markdown table."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from . import engine, exports, hooks, imports, plot, records, server, stack
from .figures import Figure

CASES: list[Callable[[stack.Stack], Iterator[Figure]]] = [
    imports.insert,
    imports.application,
    imports.shuffled,
    imports.distance,
    imports.dlt,
    imports.pgloader,
    imports.bad_rows,
    imports.on_error_ignore,
    imports.undo,
    imports.upsert,
    imports.unchanged,
    imports.partitions,
    imports.sync,
    records.records,
    hooks.hook,
    imports.workbook,
    imports.parquet,
    imports.django,
    imports.ten_million,
    engine.ten_rows,
    engine.one_by_one,
    engine.workers,
    exports.exports,
    server.server,
]


def main() -> None:
    cases = {case.__name__: case for case in CASES}
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(cases)} (default: all)")
    parser.add_argument("--runs", type=int, default=3, help="runs of each contender (default: 3)")
    parser.add_argument("--plot", type=Path, help="draw the loaders to this PNG file")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"there is no case {unknown.pop()}")

    figures = []
    with (
        tempfile.TemporaryDirectory(prefix="waybill-bench-") as folder,
        stack.start(Path(folder), options.runs) as running,
    ):
        for name in options.cases or cases:
            print(name, flush=True)
            for figure in cases[name](running):
                print(f"  {figure.row()}", flush=True)
                figures.append(figure)
    print(
        "\n| case | result | medians, with the processor seconds of the machine / the worker / PostgreSQL |\n|---|---|---|"
    )
    print("\n".join(figure.row() for figure in figures))
    if options.plot:
        plot.draw(figures, options.plot)


main()
