"""The rows that every tool loads: 8 columns and a text key."""

from pathlib import Path

from .stack import Command, Stack

TABLE = """CREATE TABLE orders (order_no text PRIMARY KEY, customer text NOT NULL, email text NOT NULL,
    quantity integer NOT NULL, price numeric(10, 2) NOT NULL, ordered_on date NOT NULL, paid boolean NOT NULL, note text)"""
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


def copy(stack: Stack, file: Path) -> Command:
    return stack.psql(rf"\copy orders from '{file}' csv header")


def copy_in_batches(stack: Stack, file: Path, connections: int = 4) -> Command:
    """What transactions of 100 rows cost with no ledger, no precheck and no engine."""
    scripts = [stack.folder / f"batches-{index}.sql" for index in range(connections)]
    rows = file.read_text().splitlines(keepends=True)[1:]
    share = len(rows) // connections
    for index, script in enumerate(scripts):
        batches = ("".join(rows[start : start + 100]) for start in range(index * share, (index + 1) * share, 100))
        script.write_text("".join(f"BEGIN;\nCOPY orders FROM STDIN csv;\n{batch}\\.\nCOMMIT;\n" for batch in batches))
    return ["sh", "-c", 'for script; do psql "$DATABASE_URL" -Xq --file "$script" & done; wait', "sh", *scripts]


def digest(stack: Stack, rows: str) -> str:
    text = f"concat_ws('|', {', '.join('paid::text' if column == 'paid' else column for column in COLUMNS)})"
    return stack.sql(f"SELECT count(*), sum(hashtextextended({text}, 0)) FROM ({rows}) r")


class Loads:
    """Times loads into a new table, and checks that each leaves exactly the expected rows."""

    def __init__(self, stack: Stack, expected: str, existing: str | None = None) -> None:
        self.stack = stack
        self.expected = digest(stack, expected)
        self.existing = existing and csv(stack, "existing", existing)

    def prepare(self) -> None:
        self.stack.run(["waybill", "purge", "--older-than", "0s"])
        self.stack.sql("DROP TABLE IF EXISTS orders", TABLE)
        if isinstance(self.existing, Path):
            self.stack.run(copy(self.stack, self.existing))
            self.stack.sql("ANALYZE orders")
        self.stack.sql("VACUUM", "CHECKPOINT")

    def verify(self, tool: object) -> None:
        if digest(self.stack, "SELECT * FROM orders") != self.expected:
            raise RuntimeError(f"{tool} loaded other rows")

    def seconds(self, command: Command, code: int = 0) -> float:
        self.prepare()
        seconds = self.stack.seconds(command, code)
        self.verify(command)
        return seconds
