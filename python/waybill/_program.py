"""Runs the `waybill` program that came with this package."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import files
from pathlib import Path
from typing import Any

from ._sources import Source, as_file
from ._task import Task, WaybillError

# The flags that are given once for each pair of a mapping.
PAIRS = {"headers": "header", "scope": "scope", "params": "param"}
# The flags whose lists have commas. Any other is given once for each value.
LISTS = {"key", "replace_by", "columns", "widths", "accept"}
# A task has ended with these, and been printed.
ENDINGS = {0, 3, 4, 5}


@cache
def program() -> Path:
    """The path of the program, which need not be on PATH."""
    for file in files("waybill-pg") or []:
        if file.parts[-2:] == ("bin", "waybill"):
            return Path(str(file.locate())).resolve()
    raise WaybillError("the package waybill-pg was installed without its program")


def run(*arguments: str | int, environment: Mapping[str, str] = os.environ) -> Any:
    """Runs a command, as in `run("undo", 7)`, and gives what it prints with `--json`."""
    # With none, the program would load a local database of its own, and nobody would see it say so.
    if "DATABASE_URL" not in environment:
        raise WaybillError("DATABASE_URL is not set")
    command = [str(program()), "--json", *map(str, arguments)]
    done = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", check=False
    )
    if done.returncode not in ENDINGS:
        raise WaybillError(done.stderr.strip() or f"the program ended with {done.returncode}")
    return json.loads(done.stdout or "null")


def import_file(
    source: Source,
    table: str | None = None,
    *,
    kind: str | None = None,
    database_url: str | None = None,
    check: bool = True,
    environment: Mapping[str, str] = os.environ,
    **options: object,
) -> Task:
    """Imports a file or a data frame into a table, or by a kind of `waybill.toml`, and waits for the end.

    The options are the flags of `waybill import`, as in `mode="upsert", key=["sku"], atomic=True`. Unless `check` is
    false, a task that has not succeeded for every row raises `TaskFailed`.
    """
    if (table is None) == (kind is None):
        raise TypeError("give either a table or a kind")
    if database_url is not None:
        environment = {**environment, "DATABASE_URL": database_url}
    command = ["import", f"--table={table}", *flags(options), "--"]
    if kind is not None:
        command = ["submit", *flags(options), "--", kind]
    with as_file(source) as path:
        task = Task.from_json(run(*command, path, environment=environment))
    return task.check() if check else task


def flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + PAIRS.get(name, name).replace("_", "-")
        if value is True:
            yield flag
        elif isinstance(value, Mapping):
            for key, item in value.items():
                if item is None:
                    raise TypeError(f"{name}[{key!r}] is None: give it a value, or leave it out")
                yield f"{flag}={key}={item}"
        elif isinstance(value, list | tuple):
            yield from (f"{flag}={item}" for item in ([",".join(map(str, value))] if name in LISTS else value))
        elif name == "undoable" and value is False:
            yield "--no-undo"
        elif value is not None and value is not False:
            yield f"{flag}={value}"
