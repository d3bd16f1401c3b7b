"""Loads files and data frames into PostgreSQL, with a receipt for every row, and runs your own code on the rows."""

from ._calls import Endpoint, Reject, Response, Retry, Row, Saved, Skip, hook, writer
from ._client import Client, FailedRow, Refused
from ._program import import_file, program, run
from ._signing import BadSignature, token, verify
from ._task import Task, TaskFailed, WaybillError

__all__ = [
    "BadSignature",
    "Client",
    "Endpoint",
    "FailedRow",
    "Refused",
    "Reject",
    "Response",
    "Retry",
    "Row",
    "Saved",
    "Skip",
    "Task",
    "TaskFailed",
    "WaybillError",
    "hook",
    "import_file",
    "program",
    "run",
    "token",
    "verify",
    "writer",
]
