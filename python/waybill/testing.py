"""Fixtures for pytest, which finds them by itself. Define one of the same name in `conftest.py` to replace it."""

import json
import os
import secrets
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from . import Client, Task, import_file, program, token
from ._sources import Source

# No test may reach the servers of whoever runs it.
SETTINGS = ("DATABASE_URL", "TEMPORAL_", "WAYBILL_STORE", "WAYBILL_CONFIG", "WAYBILL_DEPLOYMENT", "WAYBILL_HOME")


@dataclass(frozen=True)
class Server:
    """A running `waybill serve`, with its own Temporal and worker."""

    url: str
    database_url: str
    environment: Mapping[str, str]

    def import_file(self, source: Source, table: str | None = None, **options: Any) -> Task:
        """As `waybill.import_file`, but it returns a task that has failed too."""
        return import_file(source, table, environment=self.environment, **{"check": False, **options})

    def client(self, user: str, *, roles: Iterable[str] = (), scope: Mapping[str, str | int] | None = None) -> Client:
        secret = self.environment["WAYBILL_JWT_SECRET"]
        return Client(self.url, lambda: token(user, roles=roles, scope=scope, secret=secret))


@pytest.fixture(scope="session")
def waybill_home() -> Iterator[Path]:
    """The folder of the servers' data."""
    with tempfile.TemporaryDirectory(prefix="waybill-") as folder:
        yield Path(folder, "home")


@pytest.fixture(scope="session")
def waybill_database_url(waybill_home: Path) -> Iterator[str]:
    """An empty database, on a PostgreSQL that runs for the tests alone."""
    # In a deployment of its own, its worker takes no task of the tests.
    environment = {**own_environment(waybill_home), "WAYBILL_DEPLOYMENT": "local-idle"}
    with running("dev", environment, waybill_home.parent) as servers:
        yield servers["database_url"]


@pytest.fixture(scope="session")
def waybill_config(pytestconfig: pytest.Config) -> Path | None:
    """The `waybill.toml` in pytest's root folder, if there is one."""
    path = pytestconfig.rootpath / "waybill.toml"
    return path if path.exists() else None


@pytest.fixture(scope="session")
def waybill_variables() -> Mapping[str, str]:
    """Further environment variables, for the configuration and its commands."""
    return {}


@pytest.fixture(scope="session")
def waybill_server(
    waybill_home: Path, waybill_database_url: str, waybill_config: Path | None, waybill_variables: Mapping[str, str]
) -> Iterator[Server]:
    """Waybill on that database, with that configuration."""
    environment = {
        "WAYBILL_JWT_SECRET": secrets.token_hex(32),
        "WAYBILL_WEBHOOK_SECRET": secrets.token_hex(32),
        **own_environment(waybill_home),
        "DATABASE_URL": waybill_database_url,
        "WAYBILL_CONFIG": str(waybill_config.resolve() if waybill_config else os.devnull),
        **waybill_variables,
    }
    with running("serve", environment, waybill_home.parent) as server:
        yield Server(server["url"], waybill_database_url, environment)


def own_environment(home: Path) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}
    return {"WAYBILL_LOG": "warn,sqlx=error,temporalio=error", **kept, "WAYBILL_HOME": str(home)}


@contextmanager
def running(command: str, environment: Mapping[str, str], folder: Path) -> Iterator[Any]:
    arguments = [str(program()), command, "--json", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(
        arguments, env=environment, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as it:
        try:
            ready = it.stdout.readline() if it.stdout else b""
            if not ready:
                pytest.fail(f"`waybill {command}` did not start, and its standard error says why", pytrace=False)
            yield json.loads(ready)
        finally:
            it.terminate()
