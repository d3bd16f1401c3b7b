"""The cases that measure the engine itself: latency, single-item transactions, and more workers."""

import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from . import orders
from .figures import Figure, ratio
from .imports import waybill
from .stack import Command, Stack


def count_numbers(stack: Stack, command: Command, expected: int) -> float:
    stack.sql("DROP TABLE IF EXISTS numbers", "CREATE TABLE numbers (n bigint)", "CHECKPOINT")
    seconds = stack.seconds(command)
    if stack.sql("SELECT count(*), count(DISTINCT n) FROM numbers") != f"{expected}|{expected}":
        raise RuntimeError(f"{command} wrote other rows")
    return seconds


def submit(kind: str, items: int) -> Command:
    return ["waybill-bench", "submit", kind, "--param", f"items={items}"]


def ten_rows(stack: Stack) -> Iterator[Figure]:
    file, loads = orders.csv(stack, "tiny", orders.query(10)), orders.Loads(stack, orders.query(10))
    loads.prepare()

    def load() -> float:
        stack.sql("TRUNCATE orders")
        time.sleep(0.2)
        seconds = stack.seconds(waybill(file))
        loads.verify("Waybill")
        return seconds

    def bare() -> float:
        time.sleep(0.2)
        return stack.seconds(["waybill-bench", "bare-workflow", str(uuid.uuid4())])

    with stack.worker(), stack.process(["waybill-bench", "bare-worker"]):
        medians = stack.medians({"bare": bare, "Waybill": load}, runs=7 * stack.runs)
    yield ratio("10 rows, to a bare workflow of five empty activities", medians, "Waybill", "bare")


def one_by_one(stack: Stack) -> Iterator[Figure]:
    items = 20_000
    with stack.worker("waybill-bench"):
        medians = stack.medians(
            {
                "sqlx": partial(count_numbers, stack, ["waybill-bench", "bare-insert", str(items)], items),
                "Waybill": partial(count_numbers, stack, submit("trivial", items), items),
            }
        )
    yield ratio("20,000 items, one a transaction: rate to a bare sqlx loop's", medians, "sqlx", "Waybill")


def workers(stack: Stack) -> Iterator[Figure]:
    items, config = 6000, stack.folder / "one-slot.toml"
    config.write_text("engine.slots = 1")

    def run(count: int) -> float:
        with ExitStack() as running:
            for _ in range(count):
                running.enter_context(stack.worker("waybill-bench", WAYBILL_CONFIG=str(config)))
            return count_numbers(stack, submit("waiting", items), items)

    medians = stack.medians({"1 worker": partial(run, 1), "4 workers": partial(run, 4)})
    yield ratio("6,000 items that wait 2 ms, 4 one-slot workers faster than 1", medians, "1 worker", "4 workers")
