"""The rows that every tool loads: 8 columns and a text key."""

from pathlib import Path
from zlib import crc32

import pyarrow
import pyarrow.csv
import pyarrow.parquet

from .stack import Command, Stack

TABLE = """CREATE TABLE orders (order_no text PRIMARY KEY, customer text NOT NULL, email text NOT NULL,
    quantity integer NOT NULL, price numeric(10, 2) NOT NULL, ordered_on date NOT NULL, paid boolean NOT NULL, note text)"""
APPLICATION = f"""{TABLE.replace("order_no text PRIMARY KEY", "id bigserial PRIMARY KEY, order_no text NOT NULL UNIQUE")};
    CREATE INDEX ON orders (customer);
    CREATE INDEX ON orders (ordered_on);
    CREATE TABLE customers AS SELECT 'Customer ' || n AS name FROM generate_series(0, 20010) n;
    ALTER TABLE customers ADD PRIMARY KEY (name);
    ALTER TABLE orders ADD FOREIGN KEY (customer) REFERENCES customers, ADD updated_at timestamptz;
    CREATE OR REPLACE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.updated_at := now(); RETURN NEW; END';
    CREATE TRIGGER touch BEFORE INSERT OR UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION touch();
    ANALYZE customers"""
REFUSING = f"""{TABLE};
    CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'refused'; END $$;
    CREATE TRIGGER refuse BEFORE INSERT ON orders FOR EACH ROW WHEN (NEW.quantity = 0) EXECUTE FUNCTION refuse()"""
PARTITIONED = f"{TABLE} PARTITION BY RANGE (order_no);" + "".join(
    f"CREATE TABLE orders_{n} PARTITION OF orders FOR VALUES FROM ('SO-{n * 2000 + 1:09}') TO ('SO-{n * 2000 + 2001:09}');"
    for n in range(500)
)
COLUMNS = ["order_no", "customer", "email", "quantity", "price", "ordered_on", "paid", "note"]


def query(rows: int, keep: str = "true", quantity: str = "n % 97 + 1") -> str:
    return f"""SELECT 'SO-' || lpad(n::text, 9, '0') AS order_no, 'Customer ' || n * 7 % 20011 AS customer,
        'buyer' || n * 13 % 50021 || '@example.com' AS email, {quantity} AS quantity,
        (n * 37 % 99991 / 100.0)::numeric(10, 2) AS price, date '2024-01-01' + (n % 366)::integer AS ordered_on,
        (n % 3 > 0)::text AS paid, 'Deliver to dock ' || n % 41 || ', ask for the foreman' AS note
        FROM generate_series(1::bigint, {rows}) n WHERE {keep}""".replace("\n", " ")


def csv(stack: Stack, name: str, rows: str) -> Path:
    path = stack.folder / f"{name}.csv"
    if not path.exists():
        stack.sql(rf"\copy ({rows}) to '{path}' csv header")
    return path


def xlsx(stack: Stack, source: Path) -> Path:
    path = source.with_suffix(".xlsx")
    if not path.exists():
        stack.run(["waybill-bench", "make-xlsx", source, path])
    return path


def parquet(source: Path) -> Path:
    """With the table's types, and pyarrow's defaults."""
    path = source.with_suffix(".parquet")
    types = {"quantity": pyarrow.int32(), "price": pyarrow.decimal128(10, 2)}
    rows = pyarrow.csv.read_csv(source, convert_options=pyarrow.csv.ConvertOptions(column_types=types))
    pyarrow.parquet.write_table(rows, path)
    return path


def copy(stack: Stack, file: Path) -> Command:
    return stack.psql(rf"\copy orders ({', '.join(COLUMNS)}) from '{file}' csv header")


def copy_in_halves(stack: Stack, file: Path) -> Command:
    """Two at once. The file is cut beforehand, outside the time."""
    rows = file.read_text().splitlines(keepends=True)[1:]
    halves = [stack.folder / f"half-{index}.csv" for index in range(2)]
    halves[0].write_text("".join(rows[: len(rows) // 2]))
    halves[1].write_text("".join(rows[len(rows) // 2 :]))
    script = 'for half; do psql "$DATABASE_URL" -Xq --command "\\copy orders from $half csv" & done; wait'
    return ["sh", "-c", script, "sh", *(f"'{half}'" for half in halves)]


def copy_and_merge(stack: Stack, file: Path, *further: str) -> Command:
    """One transaction that leaves equal rows untouched."""
    updates = ", ".join(f"{column} = excluded.{column}" for column in COLUMNS[1:])
    return stack.psql(
        "BEGIN",
        "CREATE TEMPORARY TABLE staged (LIKE orders)",
        rf"\copy staged from '{file}' csv header",
        f"INSERT INTO orders SELECT * FROM staged ON CONFLICT (order_no) DO UPDATE SET {updates}"
        " WHERE orders IS DISTINCT FROM excluded",
        *further,
        "COMMIT",
    )


def copy_and_sync(stack: Stack, file: Path) -> Command:
    remove = "DELETE FROM orders WHERE NOT EXISTS (SELECT FROM staged WHERE staged.order_no = orders.order_no)"
    return copy_and_merge(stack, file, "ANALYZE staged", remove)


def digest(stack: Stack, rows: str) -> str:
    text = f"concat_ws('|', {', '.join('paid::text' if column == 'paid' else column for column in COLUMNS)})"
    return stack.sql(f"SELECT count(*), sum(hashtextextended({text}, 0)) FROM ({rows}) r")


class Loads:
    """Times loads into a new table, and checks that each leaves exactly the expected rows."""

    def __init__(self, stack: Stack, expected: str, existing: str | None = None, table: str = TABLE) -> None:
        self.stack = stack
        self.table = table
        self.expected = digest(stack, expected)
        self.existing = existing and csv(stack, f"existing-{crc32(existing.encode())}", existing)

    def prepare(self) -> None:
        self.stack.run(["waybill", "purge", "--older-than", "0s"])
        self.stack.sql("DROP TABLE IF EXISTS orders, customers", self.table)
        if isinstance(self.existing, Path):
            self.stack.run(copy(self.stack, self.existing))
            self.stack.sql("ANALYZE orders")
        self.stack.sql("VACUUM", "CHECKPOINT")

    def verify(self, tool: object) -> None:
        if digest(self.stack, "SELECT * FROM orders") != self.expected:
            raise RuntimeError(f"{tool} loaded other rows")

    def seconds(self, command: Command, code: int = 0, by: Stack | None = None) -> float:
        self.prepare()
        seconds = (by or self.stack).seconds(command, code)
        self.verify(command)
        return seconds
