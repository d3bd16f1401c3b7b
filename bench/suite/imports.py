"""The cases that import into a table."""

import json
import shutil
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from . import orders
from . import stack as stacks
from .figures import Figure, ratio
from .orders import Loads
from .relay import far
from .stack import Command, Stack, peak_megabytes

MILLION = 1_000_000
COPY = r"\copy"
HALVES = r"two \copy"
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
                HALVES: partial(loads.seconds, orders.copy_in_halves(stack, file)),
                "ADBC": partial(loads.seconds, [sys.executable, "-m", "suite.adbc_import", file]),
                "Waybill": partial(loads.seconds, waybill(file)),
            }
        )
        yield ratio(rf"1M-row CSV, insert, to `{COPY}`", medians, "Waybill", COPY)
        yield ratio("1M-row CSV, insert, to ADBC with pyarrow", medians, "Waybill", "ADBC")
        yield ratio(rf"1M-row CSV, insert, to two `{COPY}`s on halves of the file", medians, "Waybill", HALVES)
        yield Figure("worker's peak memory, 1M rows", peak_megabytes(worker), "MB")
        loads.prepare()
        stack.sql(f"VACUUM FULL {', '.join(LEDGER_TABLES)}")
        stack.run(waybill(file))
    size = stack.sql("SELECT " + " + ".join(f"pg_total_relation_size('{table}')" for table in LEDGER_TABLES))
    yield Figure("ledger size", int(size) / MILLION, "bytes an item")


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
    yield ratio("1M-row CSV, faster than pgloader at its best", best, "pgloader", "Waybill")


def beside_copy(stack: Stack, what: str, file: Path, loads: Loads) -> Figure:
    with stack.worker():
        medians = stack.medians(
            {COPY: partial(loads.seconds, orders.copy(stack, file)), "Waybill": partial(loads.seconds, waybill(file))}
        )
    return ratio(rf"{what}, to `{COPY}`", medians, "Waybill", COPY)


def application(stack: Stack) -> Iterator[Figure]:
    rows = orders.query(300_000)
    what = "300,000 rows; a serial key, a unique column, a foreign key, two indexes and a trigger"
    yield beside_copy(stack, what, orders.csv(stack, "application", rows), Loads(stack, rows, table=orders.APPLICATION))


def shuffled(stack: Stack) -> Iterator[Figure]:
    file = orders.csv(stack, "shuffled", f"{orders.query(MILLION)} ORDER BY md5(n::text)")
    yield beside_copy(stack, "1M rows with keys in random order", file, million(stack)[1])


def dlt(stack: Stack) -> Iterator[Figure]:
    file, loads = million(stack)

    def load() -> float:
        stack.sql("DROP TABLE IF EXISTS _dlt_loads, _dlt_pipeline_state, _dlt_version")
        shutil.rmtree(stack.folder / "dlt", ignore_errors=True)
        return loads.seconds([sys.executable, "-m", "suite.dlt_import", file])

    with stack.worker():
        medians = stack.medians({"dlt": load, "Waybill": partial(loads.seconds, waybill(file))})
    yield ratio("1M-row CSV, faster than dlt", medians, "dlt", "Waybill")


def distance(near: Stack) -> Iterator[Figure]:
    file, loads = million(near)
    tiny = orders.csv(near, "tiny", orders.query(10)), Loads(near, orders.query(10))
    cases = {"ten rows": (*tiny, 0), "2,000 rows with 1% refused": (*one_percent(near, "0", orders.REFUSING, 2000), 3)}
    with far(near, 0.02) as (stack, _), stack.worker():
        contenders = {COPY: orders.copy(stack, file), "Waybill": waybill(file)}
        medians = stack.medians({name: partial(loads.seconds, it, by=stack) for name, it in contenders.items()})
    yield ratio(rf"1M rows into a database 20 ms away, to `{COPY}`", medians, "Waybill", COPY)
    with far(near, 0) as (stack, relay), stack.worker():
        for what, (file, loads, code) in cases.items():
            counts = []
            for _ in range(stack.runs):
                loads.prepare()
                before = relay.round_trips
                stack.run(waybill(file), code)
                counts.append(relay.round_trips - before)
                loads.verify("Waybill")
            yield Figure(f"{what}, from the command and the worker", statistics.median_high(counts), "round trips")


def one_percent(stack: Stack, quantity: str, table: str = orders.TABLE, count: int = MILLION) -> tuple[Path, Loads]:
    """A file in which every hundredth row has this quantity, and does not load."""
    rows = orders.query(count, quantity=f"CASE n % 100 WHEN 0 THEN '{quantity}' ELSE (n % 97 + 1)::text END")
    loads = Loads(stack, orders.query(count, keep="n % 100 > 0"), table=table)
    return orders.csv(stack, f"bad-{quantity}-{count}", rows), loads


def bad_rows(stack: Stack) -> Iterator[Figure]:
    file, loads = million(stack)
    bad, bad_loads = one_percent(stack, "many")
    refused, refused_loads = one_percent(stack, "0", orders.REFUSING)
    with stack.worker():
        medians = stack.medians(
            {
                "clean": partial(loads.seconds, waybill(file)),
                "1% bad": partial(bad_loads.seconds, waybill(bad, "--errors", "errors.xlsx"), 3),
                "1% refused": partial(refused_loads.seconds, waybill(refused), 3),
            }
        )
    yield ratio("1% bad rows with their result workbook, to the clean file", medians, "1% bad", "clean")
    yield ratio("1% of rows refused only at the write, to the clean file", medians, "1% refused", "clean")


def on_error_ignore(outer: Stack) -> Iterator[Figure]:
    folder = outer.folder / "postgresql-18"
    folder.mkdir()
    with stacks.start(folder, outer.runs, Path("/opt/postgresql-18/bin")) as stack, stack.worker():
        file, loads = one_percent(stack, "many")
        copy = stack.psql(rf"\copy orders from '{file}' (FORMAT csv, HEADER, ON_ERROR ignore)")
        medians = stack.medians(
            {COPY: partial(loads.seconds, copy), "Waybill": partial(loads.seconds, waybill(file), 3)}
        )
    yield ratio("1% bad rows, to `COPY ... ON_ERROR ignore`, both on PostgreSQL 18", medians, "Waybill", COPY)


def undo(stack: Stack) -> Iterator[Figure]:
    file, loads = million(stack)

    def take_back() -> float:
        seconds = stack.seconds(["waybill", "undo", stack.sql("SELECT max(id) FROM waybill.sys_task")])
        if stack.sql("SELECT count(*) FROM orders") != "0":
            raise RuntimeError("the undo left rows")
        return seconds

    with stack.worker():
        medians = stack.medians(
            {
                "plain": partial(loads.seconds, waybill(file)),
                "undoable": partial(loads.seconds, waybill(file, "--undoable")),
                "undo": take_back,
            }
        )
    yield ratio("`--undoable`, to a plain import", medians, "undoable", "plain")
    yield ratio("an undo, to its import", medians, "undo", "undoable")


def merge(stack: Stack, what: str, existing: str, table: str = orders.TABLE) -> Iterator[Figure]:
    file, loads = million(stack)[0], Loads(stack, orders.query(MILLION), existing, table)
    with stack.worker() as worker:
        medians = stack.medians(
            {
                "SQL": partial(loads.seconds, orders.copy_and_merge(stack, file)),
                "Waybill": partial(loads.seconds, waybill(file, "--mode", "upsert")),
            }
        )
        yield ratio(f"1M-row upsert, {what}, to COPY plus `ON CONFLICT`", medians, "Waybill", "SQL")
        yield Figure("worker's peak memory in that", peak_megabytes(worker), "MB")


def upsert(stack: Stack) -> Iterator[Figure]:
    yield from merge(stack, "half stored", orders.query(MILLION, keep="n % 2 = 0", quantity="0"))


def unchanged(stack: Stack) -> Iterator[Figure]:
    yield from merge(
        stack, "99% unchanged", orders.query(MILLION, quantity="CASE n % 100 WHEN 0 THEN 0 ELSE n % 97 + 1 END")
    )


def partitions(stack: Stack) -> Iterator[Figure]:
    existing = orders.query(MILLION, keep="n % 2 = 0", quantity="0")
    yield from merge(stack, "half stored in 500 partitions", existing, orders.PARTITIONED)


def sync(stack: Stack) -> Iterator[Figure]:
    existing = orders.query(MILLION + MILLION // 100, quantity="CASE n % 100 WHEN 0 THEN 0 ELSE n % 97 + 1 END")
    file, loads = million(stack)[0], Loads(stack, orders.query(MILLION), existing)
    with stack.worker() as worker:
        medians = stack.medians(
            {
                "SQL": partial(loads.seconds, orders.copy_and_sync(stack, file)),
                "Waybill": partial(loads.seconds, waybill(file, "--mode", "sync")),
            }
        )
        yield ratio("1M-row sync, 1% changed and 1% missing, to the same in SQL", medians, "Waybill", "SQL")
        yield Figure("worker's peak memory, 1M-row sync", peak_megabytes(worker), "MB")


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
        yield Figure("1M-row xlsx, to calamine's bare read plus the CSV case", times, "times", seconds=medians)
        yield Figure("worker's peak memory, 1M-row xlsx, shared strings included", peak_megabytes(worker), "MB")


def parquet(stack: Stack) -> Iterator[Figure]:
    file, loads = million(stack)
    columns = orders.parquet(file)
    with stack.worker():
        medians = stack.medians(
            {"CSV": partial(loads.seconds, waybill(file)), "Parquet": partial(loads.seconds, waybill(columns))}
        )
    yield ratio("1M rows of Parquet, to the same as CSV", medians, "Parquet", "CSV")
    with stack.worker() as worker:
        loads.seconds(waybill(columns))
        yield Figure("worker's peak memory, 1M rows of Parquet", peak_megabytes(worker), "MB")


def django(stack: Stack) -> Iterator[Figure]:
    csv = orders.csv(stack, "tenth", orders.query(100_000))
    loads = Loads(stack, orders.query(100_000))
    with stack.worker():
        for name, file in (("CSV", csv), ("xlsx", orders.xlsx(stack, csv))):
            rival: Command = [sys.executable, "-m", "suite.django_import", file]
            medians = stack.medians(
                {"Django": partial(loads.seconds, rival), "Waybill": partial(loads.seconds, waybill(file))}
            )
            yield ratio(f"100,000-row {name}, faster than django-import-export", medians, "Django", "Waybill")


def history(stack: Stack) -> Figure:
    """The time to find one row's receipts among those of the last task alone."""
    last = "(SELECT max(id) FROM waybill.sys_task)"
    stack.sql(f"UPDATE waybill.sys_task SET target = NULL WHERE id < {last}")
    key = stack.sql(
        f"SELECT keys[1] FROM waybill.sys_chunk_arrays WHERE task_id = {last} ORDER BY chunk_no DESC LIMIT 1"
    )
    command = ["waybill", "history", "--table", "orders", "--key", key, "--json"]
    assert len(json.loads(stack.run(command))) == 1
    medians = stack.medians({"Waybill": partial(stack.seconds, command)})
    return Figure("`waybill history` among 10M receipts", medians["Waybill"], "s", seconds=medians)


def ten_million(stack: Stack) -> Iterator[Figure]:
    small, small_loads = million(stack)
    file, loads = orders.csv(stack, "ten", orders.query(10 * MILLION)), Loads(stack, orders.query(10 * MILLION))
    with stack.worker() as worker:
        base = stack.medians({"Waybill": partial(small_loads.seconds, waybill(small))})
        medians = stack.medians(
            {COPY: partial(loads.seconds, orders.copy(stack, file)), "Waybill": partial(loads.seconds, waybill(file))},
            runs=1,
        )
        yield ratio(rf"10M-row CSV, to `{COPY}`", medians, "Waybill", COPY)
        yield ratio("10M rows, to 1M", {"10M": medians["Waybill"], "1M": base["Waybill"]}, "10M", "1M")
        yield Figure("worker's peak memory, 10M rows", peak_megabytes(worker), "MB")
    yield history(stack)
    workflow = stack.sql("SELECT workflow_id FROM waybill.sys_task ORDER BY id DESC LIMIT 1")
    described = json.loads(stack.run(["temporal", "workflow", "describe", "--workflow-id", workflow, "-o", "json"]))
    events = int(described["workflowExecutionInfo"]["historyLength"])
    yield Figure("history of the workflow's last run, 10M rows", events, "events")
    file.unlink()
