"""Orders with their lines, from a sheet that has a row for each line."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from . import orders
from .figures import Figure, ratio
from .stack import Command, Stack, peak_megabytes

TABLES = """DROP TABLE IF EXISTS sale_lines, sales;
    CREATE TABLE sales (id bigserial PRIMARY KEY, no text NOT NULL UNIQUE, customer text NOT NULL, day date NOT NULL);
    CREATE TABLE sale_lines (id bigserial PRIMARY KEY, sale_id bigint NOT NULL REFERENCES sales,
        sku text NOT NULL, quantity integer NOT NULL, price numeric(10, 2) NOT NULL);
    CREATE INDEX ON sale_lines (sale_id)"""
TEMPLATE = 'kinds.sales = { table = "sales", key = ["no"], children.lines.table = "sale_lines" }'
ROWS = """SELECT 'SO-' || lpad((n / 5)::text, 9, '0') AS no, 'Customer ' || n / 5 * 7 % 20011 AS customer,
    date '2024-01-01' + n / 5 % 366 AS day, 'SKU-' || n * 13 % 5003 AS sku, n % 97 + 1 AS quantity,
    (n * 37 % 99991 / 100.0)::numeric(10, 2) AS price FROM generate_series(0, 999999) n""".replace("\n", " ")
DIGEST = "SELECT count(*), sum(hashtextextended((no, customer, day, sku, quantity, price)::text, 0)) FROM "


def staged(stack: Stack, file: Path) -> Command:
    return stack.psql(
        "BEGIN",
        "CREATE TEMPORARY TABLE staged (no text, customer text, day date, sku text, quantity integer, price numeric)",
        rf"\copy staged from '{file}' csv header",
        "INSERT INTO sales (no, customer, day) SELECT DISTINCT no, customer, day FROM staged",
        "INSERT INTO sale_lines (sale_id, sku, quantity, price)"
        " SELECT id, sku, quantity, price FROM staged JOIN sales USING (no)",
        "COMMIT",
    )


def records(stack: Stack) -> Iterator[Figure]:
    config, expected = stack.folder / "sales.toml", stack.sql(f"{DIGEST} ({ROWS}) r")
    config.write_text(TEMPLATE)

    def seconds(command: Command) -> float:
        stack.run(["waybill", "purge", "--older-than", "0s"])
        stack.sql(TABLES, "VACUUM", "CHECKPOINT")
        taken = stack.seconds(command)
        if stack.sql(f"{DIGEST} sales JOIN sale_lines ON sales.id = sale_id") != expected:
            raise RuntimeError(f"{command} loaded other rows")
        return taken

    for name, what, order in (("near", "together", "n"), ("far", "far apart", "n % 5, n")):
        file = orders.csv(stack, name, f"{ROWS} ORDER BY {order}")
        submit: Command = ["env", f"WAYBILL_CONFIG={config}", "waybill", "submit", "sales", file]
        with stack.worker() as worker:
            medians = stack.medians({"SQL": partial(seconds, staged(stack, file)), "Waybill": partial(seconds, submit)})
            yield ratio(f"200,000 orders with 1M lines {what}, to COPY and two INSERTs", medians, "Waybill", "SQL")
            yield Figure("worker's peak memory in that", peak_megabytes(worker), "MB")
