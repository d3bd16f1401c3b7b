"""The cases that import into a table."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

from . import orders
from .figures import Figure, ratio
from .orders import Loads
from .stack import Command, Stack, peak_megabytes

MILLION = 1_000_000
COPY = r"\copy"
LEDGER_TABLES = [f"waybill.sys_{name}" for name in ("chunk", "chunk_state", "outcome", "undo", "segment", "lane")]
PGLOADER_SETTINGS = [
    "",
    ", workers = 4, concurrency = 2, batch rows = 10000, prefetch rows = 20000",
    ", on error stop",
]


def waybill(file: Path, *options: str) -> Command:
    return ["waybill", "import", file, "--table", "orders", *options]


def million(stack: Stack) -> tuple[Path, Loads]:
    return orders.csv(stack, "million", orders.query(MILLION)), Loads(stack, orders.query(MILLION))


def insert(stack: Stack) -> Iterator[Figure]:
    file, loads = million(stack)
    with stack.worker() as worker:
        medians = stack.medians(
            {
                COPY: partial(loads.seconds, orders.copy(stack, file)),
                "batches": partial(loads.seconds, orders.copy_in_batches(stack, file)),
                "Waybill": partial(loads.seconds, waybill(file)),
            }
        )
        yield ratio(rf"1M-row CSV, insert, to `{COPY}`", medians, "Waybill", COPY, at_most=2.5)
        yield ratio(rf"bare `COPY` in transactions of 100 rows, to `{COPY}`", medians, "batches", COPY)
        yield Figure("worker's peak memory, 1M rows", peak_megabytes(worker), "MB", at_most=250)
        loads.prepare()
        stack.sql(f"VACUUM FULL {', '.join(LEDGER_TABLES)}")
        stack.run(waybill(file))
    size = stack.sql("SELECT " + " + ".join(f"pg_total_relation_size('{table}')" for table in LEDGER_TABLES))
    yield Figure("ledger size", int(size) / MILLION, "bytes an item", at_most=60)


def pgloader(stack: Stack) -> Iterator[Figure]:
    file, loads = million(stack)
    contenders = {"Waybill": partial(loads.seconds, waybill(file))}
    for index, settings in enumerate(PGLOADER_SETTINGS):
        script = stack.folder / f"{index}.load"
        script.write_text(
            f"LOAD CSV FROM '{file}' INTO {stack.env['DATABASE_URL']} TARGET TABLE orders "
            f"WITH skip header = 1, fields optionally enclosed by '\"', fields terminated by ','{settings};"
        )
        command: Command = ["pgloader", "--quiet", "--root-dir", stack.folder / "pgloader", script]
        contenders[f"pgloader{settings}"] = partial(loads.seconds, command)
    with stack.worker():
        medians = stack.medians(contenders, runs=1)
    best = {"Waybill": medians.pop("Waybill"), "pgloader": min(medians.values())}
    yield ratio("1M-row CSV, faster than pgloader at its best", best, "pgloader", "Waybill", at_least=4)


def bad_rows(stack: Stack) -> Iterator[Figure]:
    file, loads = million(stack)
    bad = orders.csv(
        stack, "bad", orders.query(MILLION, quantity="CASE n % 100 WHEN 0 THEN 'many' ELSE (n % 97 + 1)::text END")
    )
    bad_loads = Loads(stack, orders.query(MILLION, keep="n % 100 > 0"))
    with stack.worker():
        medians = stack.medians(
            {
                "clean": partial(loads.seconds, waybill(file)),
                "undoable": partial(loads.seconds, waybill(file, "--undoable")),
                "1% bad": partial(bad_loads.seconds, waybill(bad, "--errors", "errors.xlsx"), 3),
            }
        )
    yield ratio("1% bad rows with their result workbook, to the clean file", medians, "1% bad", "clean", at_most=1.15)
    yield ratio("`--undoable`, to a plain import", medians, "undoable", "clean", at_most=1.5)


def upsert(stack: Stack) -> Iterator[Figure]:
    file, _ = million(stack)
    loads = Loads(stack, orders.query(MILLION), existing=orders.query(MILLION, keep="n % 2 = 0", quantity="0"))
    updates = ", ".join(f"{column} = excluded.{column}" for column in orders.COLUMNS[1:])
    staged = stack.psql(
        "CREATE TEMPORARY TABLE staged (LIKE orders)",
        rf"\copy staged from '{file}' csv header",
        f"INSERT INTO orders SELECT * FROM staged ON CONFLICT (order_no) DO UPDATE SET {updates}",
    )
    with stack.worker():
        medians = stack.medians(
            {
                "SQL": partial(loads.seconds, staged),
                "Waybill": partial(loads.seconds, waybill(file, "--mode", "upsert")),
            }
        )
    yield ratio("1M-row upsert, half existing, to COPY plus `ON CONFLICT`", medians, "Waybill", "SQL", at_most=2.5)


def workbook(stack: Stack) -> Iterator[Figure]:
    file, loads = million(stack)
    xlsx = orders.xlsx(stack, file)
    with stack.worker() as worker:
        medians = stack.medians(
            {
                "calamine": partial(stack.seconds, ["waybill-bench", "bare-read", xlsx]),
                "CSV": partial(loads.seconds, waybill(file)),
                "xlsx": partial(loads.seconds, waybill(xlsx)),
            }
        )
        times = medians["xlsx"] / (medians["calamine"] + medians["CSV"])
        yield Figure("1M-row xlsx, to calamine's bare read plus the CSV case", times, "times", 1.3, seconds=medians)
        yield Figure("worker's peak memory, 1M-row xlsx, shared strings included", peak_megabytes(worker), "MB", 250)


def django(stack: Stack) -> Iterator[Figure]:
    csv = orders.csv(stack, "tenth", orders.query(100_000))
    loads = Loads(stack, orders.query(100_000))
    with stack.worker():
        for name, file in (("CSV", csv), ("xlsx", orders.xlsx(stack, csv))):
            rival: Command = [sys.executable, "-m", "suite.django_import", file]
            medians = stack.medians(
                {"Django": partial(loads.seconds, rival), "Waybill": partial(loads.seconds, waybill(file))}
            )
            yield ratio(
                f"100,000-row {name}, faster than django-import-export", medians, "Django", "Waybill", at_least=10
            )


def ten_million(stack: Stack) -> Iterator[Figure]:
    small, small_loads = million(stack)
    file, loads = orders.csv(stack, "ten", orders.query(10 * MILLION)), Loads(stack, orders.query(10 * MILLION))
    with stack.worker() as worker:
        base = stack.medians(
            {
                COPY: partial(small_loads.seconds, orders.copy(stack, small)),
                "Waybill": partial(small_loads.seconds, waybill(small)),
            }
        )
        medians = stack.medians(
            {COPY: partial(loads.seconds, orders.copy(stack, file)), "Waybill": partial(loads.seconds, waybill(file))},
            runs=1,
        )
        yield ratio(
            rf"10M-row CSV, to `{COPY}`", medians, "Waybill", COPY, round(1.2 * base["Waybill"] / base[COPY], 2)
        )
        yield Figure("worker's peak memory, 10M rows", peak_megabytes(worker), "MB", at_most=600)
    workflow = stack.sql("SELECT workflow_id FROM waybill.sys_task ORDER BY id DESC LIMIT 1")
    url = f"{stack.temporal_ui}/api/v1/namespaces/default/workflows/{quote(workflow, safe='')}"
    with urlopen(url) as response:
        described = json.load(response)
    events = int(described["workflowExecutionInfo"]["historyLength"])
    yield Figure("history of the workflow's last run, 10M rows", events, "events", at_most=1100)
    file.unlink()
