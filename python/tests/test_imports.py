from datetime import UTC, date, datetime
from decimal import Decimal

import pandas
import polars
import pytest
import waybill


@pytest.fixture
def things(db):
    db.execute("DROP TABLE IF EXISTS things")
    db.execute("CREATE TABLE things (code text PRIMARY KEY, n bigint, price numeric, day date, at timestamptz)")
    return lambda: db.execute("SELECT * FROM things ORDER BY 1").fetchall()


NOON = datetime(2025, 1, 31, 12, tzinfo=UTC)
COLUMNS = {"code": ["007", "=1"], "n": [5, None], "price": [Decimal("1.10"), None], "day": [date(2025, 1, 31), None]}
STORED = [("007", 5, Decimal("1.10"), date(2025, 1, 31), NOON), ("=1", None, None, None, None)]


@pytest.mark.parametrize(
    "frame",
    [
        lambda columns: pandas.DataFrame(columns),
        lambda columns: pandas.DataFrame(columns, index=[7, 3]),
        lambda columns: pandas.DataFrame(columns).set_index("code"),
        polars.DataFrame,
    ],
)
def test_a_frame_keeps_its_values(waybill_server, things, frame):
    task = waybill_server.import_file(frame({**COLUMNS, "at": [NOON, None]}), "things", check=True)
    assert (task.inserted, things()) == (2, STORED)


def test_options_are_flags_and_a_failed_row_raises(waybill_server, things, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "-a.csv").write_text("Name;n;price\na;-;1,5\nb;x;NA\n")
    options = {"mode": "upsert", "key": ["code"], "headers": {"Name": "code"}, "null": ["-", "NA"], "atomic": False}
    with pytest.raises(waybill.TaskFailed, match="1 succeeded and 1 failed; row 3: n: expected a whole") as raised:
        waybill.import_file("-a.csv", "things", environment=waybill_server.environment, **options)
    assert things() == [("a", None, Decimal("1.5"), None, None)]
    waybill.run("undo", raised.value.task.id, environment=waybill_server.environment)
    assert things() == []


def test_a_refusal_raises_with_its_cause(waybill_server):
    with pytest.raises(waybill.WaybillError, match="nowhere"):
        waybill_server.import_file(polars.DataFrame({"n": [1]}), "nowhere")
    with pytest.raises(waybill.WaybillError, match="DATABASE_URL is not set"):
        waybill.import_file("a.csv", "things", environment={})
    with pytest.raises(TypeError, match="is None"):
        waybill_server.import_file("a.csv", "things", scope={"tenant": None})
    with pytest.raises(TypeError, match="not list"):
        waybill_server.import_file([{"n": 1}], "things")
