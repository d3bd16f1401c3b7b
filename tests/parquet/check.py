"""Parquet both ways: what pyarrow and DuckDB write is loaded exactly, and they read what Waybill exports.

It runs in an empty folder, with `waybill` on PATH and DATABASE_URL naming an empty database.
"""

import datetime as dt
import os
import subprocess
import uuid
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

BERLIN_AUTUMN = dt.datetime(2024, 10, 27, 0, 30, 0, 1, tzinfo=dt.UTC)
ID = uuid.UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
PLACE = pa.struct([("city", pa.string()), ("zips", pa.list_(pa.int32()))])
# Each with its type in PostgreSQL and in Arrow, a value, and that value in SQL.
COLUMNS = {
    "big": ("bigint", pa.int64(), -(2**63), "-9223372036854775808"),
    "price": ("numeric(9, 2)", pa.decimal128(9, 2), Decimal("-0.05"), "-0.05"),
    "wide": ("numeric(38, 9)", pa.decimal128(38, 9), Decimal("9" * 29 + ".000000001"), "9" * 29 + ".000000001"),
    "ratio": ("float8", pa.float64(), 0.1 + 0.2, "0.30000000000000004"),
    "name": ("text", pa.string(), 'Müller, "李"\n2', 'Müller, "李"\n2'),
    "flag": ("boolean", pa.bool_(), True, "true"),
    "day": ("date", pa.date32(), dt.date(1582, 10, 10), "1582-10-10"),
    "clock": ("time", pa.time64("us"), dt.time(23, 59, 59, 999999), "23:59:59.999999"),
    "wall": ("timestamp", pa.timestamp("us"), dt.datetime(1969, 12, 31, 23, 59, 59, 5), "1969-12-31 23:59:59.000005"),
    "at": ("timestamptz", pa.timestamp("us", "Europe/Berlin"), BERLIN_AUTUMN, "2024-10-27 00:30:00.000001Z"),
    "uid": ("uuid", pa.uuid(), ID, str(ID)),
    "blob": ("bytea", pa.binary(), b"\x00\xff", r"\x00ff"),
    "tags": ("text[]", pa.list_(pa.string()), ["a,b", None, ""], '{"a,b",NULL,""}'),
    "rates": ("numeric(4, 1)[]", pa.list_(pa.decimal128(4, 1)), [Decimal("1.5")], "{1.5}"),
    "home": ("place", PLACE, {"city": "Graz", "zips": [8010, 8020]}, '(Graz,"{8010,8020}")'),
}
ROWS = [
    {"id": 1} | {name: value for name, (_, _, value, _) in COLUMNS.items()},
    {"id": 2} | dict.fromkeys(COLUMNS) | {"tags": [], "home": {"city": None, "zips": None}},
    {"id": 3} | dict.fromkeys(COLUMNS),
]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


def sql(statement):
    return run("psql", os.environ["DATABASE_URL"], "-XqAtc", statement)


def written_files():
    fields = [("id", pa.int32())] + [(name, arrow) for name, (_, arrow, _, _) in COLUMNS.items()]
    table = pa.Table.from_pylist([row | {"uid": row["uid"] and row["uid"].bytes} for row in ROWS], pa.schema(fields))
    for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd"):
        pq.write_table(table, f"{codec}.parquet", compression=codec, row_group_size=2)
        yield f"{codec}.parquet"
    pq.write_table(table, "pages.parquet", data_page_version="2.0", use_dictionary=False, store_decimal_as_integer=True)
    yield "pages.parquet"
    for version in ("V1", "V2"):
        duckdb.sql(f"COPY (FROM 'none.parquet') TO 'duckdb{version}.parquet' (PARQUET_VERSION {version})")
        yield f"duckdb{version}.parquet"


run("waybill", "migrate")
columns = ", ".join(f"{name} {sql_type}" for name, (sql_type, *_) in COLUMNS.items())
literals = ", ".join(f"$${text}$$" for *_, text in COLUMNS.values())
sql(f"""CREATE TYPE place AS (city text, zips int[]);
        CREATE TABLE expected (id int, {columns});
        INSERT INTO expected VALUES (1, {literals});
        INSERT INTO expected (id, tags, home) VALUES (2, '{{}}', '(,)'), (3, NULL, NULL);
        CREATE TABLE loaded (LIKE expected, PRIMARY KEY (id))""")

files = list(written_files())
for file in files:
    sql("TRUNCATE loaded")
    run("waybill", "import", file, "--table", "loaded", "--time-zone", "Asia/Tokyo")
    assert (got := sql("TABLE loaded ORDER BY id")) == sql("TABLE expected ORDER BY id"), f"{file}: {got}"

run("waybill", "export", "--query", "SELECT * FROM expected ORDER BY id", "--output", "out.parquet")
assert (got := pq.read_table("out.parquet").to_pylist()) == ROWS, got
for one, other in (("out", "none"), ("none", "out")):
    assert not duckdb.sql(f"SELECT id FROM (FROM '{one}.parquet' EXCEPT FROM '{other}.parquet')").fetchall()
print(f"Parquet: {len(files)} files of pyarrow and DuckDB load, and both read an export")
