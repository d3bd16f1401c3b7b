import psycopg
import pytest

CONFIG = """
[kinds.stock]
table = "stock"
mode = "upsert"
only = "*"
scope = ["tenant"]
allow = ["role:clerk"]

[kinds.report]
query = "SELECT :n::int AS n"
params.n = "integer"
format = "csv"
allow = ["*"]

[jobs.previewed]
steps = [{ kind = "stock", file = "{upload}" }]
allow = ["*"]
"""


@pytest.fixture(scope="session")
def db(waybill_database_url):
    with psycopg.connect(waybill_database_url, autocommit=True) as db:
        yield db


@pytest.fixture(scope="session")
def waybill_config(db, tmp_path_factory):
    db.execute("CREATE TABLE stock (tenant int, sku text, units int NOT NULL, PRIMARY KEY (tenant, sku))")
    path = tmp_path_factory.mktemp("config") / "waybill.toml"
    path.write_text(CONFIG)
    return path
