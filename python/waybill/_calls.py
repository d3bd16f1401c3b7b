"""Makes a hook or a writer of a function that takes one row."""

import inspect
import json
import logging
import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from http import HTTPStatus
from typing import Any, Generic, Literal, NamedTuple, TypeVar
from uuid import UUID

from ._signing import BadSignature, verify

Outcome = Literal["inserted", "updated", "unchanged", "deleted", "filtered"]
Result = TypeVar("Result")

log = logging.getLogger("waybill")


class Row(dict[str, Any]):
    """A row's values by their columns. The rest of the request is in its attributes."""

    __slots__ = ("_request", "item_no", "key")

    def __init__(
        self, values: Mapping[str, Any], item_no: int = 0, key: str = "", request: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(values)
        self.item_no, self.key, self._request = item_no, key, request or {}

    @property
    def task(self) -> int:
        """It is 0 in `waybill check`."""
        return int(self._request.get("task", 0))

    @property
    def kind(self) -> str:
        return str(self._request.get("kind", ""))

    @property
    def owner(self) -> str:
        return str(self._request.get("owner", ""))

    @property
    def scope(self) -> dict[str, str]:
        return dict(self._request.get("scope", {}))


class Reject(Exception):
    """Fails the row, with one message or with some for each field. The file's owner reads them."""

    def __init__(self, message: str | Mapping[str, str | Iterable[str]], field: str | None = None) -> None:
        super().__init__(message)
        by_field = message.items() if isinstance(message, Mapping) else [(field, str(message))]
        # Django's name for the row as a whole.
        self.problems = [
            {"field": None if name == "__all__" else name, "message": str(text)}
            for name, texts in by_field
            for text in ([texts] if isinstance(texts, str) else texts)
        ] or [{"field": None, "message": "the row was rejected"}]


class Skip(Exception):
    """Leaves the row out. It does not count as failed."""


class Retry(Exception):
    """Makes the task wait for so many seconds. All the rows of the call then come again."""

    def __init__(self, seconds: float = 2) -> None:
        super().__init__(seconds)
        self.seconds = seconds


@dataclass(frozen=True)
class Saved:
    """What a writer has done with a row, for its receipt."""

    outcome: Outcome = "inserted"
    result_id: str | int | UUID | None = None


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class Endpoint(Generic[Result]):
    """A hook or a writer. Calling it calls the function itself, as a test may."""

    def __init__(self, function: Callable[[Row], Result], said: Callable[[Row, Any, Any], dict[str, Any]]) -> None:
        if inspect.iscoroutinefunction(function):
            raise TypeError("a hook or a writer must be a plain function, and not an async one")
        self._function, self._said = function, said

    def __call__(self, row: Row) -> Result:
        return self._function(row)

    def serve(self) -> None:
        """Answers as a `command`, until its input ends. What is printed meanwhile goes to the worker's log."""
        with os.fdopen(os.dup(1), "wb") as answers:
            os.dup2(2, 1)
            for line in sys.stdin.buffer:
                try:
                    answers.write(self._answer(json.loads(line)) + b"\n")
                except Retry as retry:
                    answers.write(json.dumps({"retry_after": retry.seconds}).encode() + b"\n")
                answers.flush()

    def respond(self, body: bytes, signature: str | None, secret: str | None = None) -> Response:
        """Answers at a `url`, in any web framework. `signature` is the header `Waybill-Signature`."""
        try:
            return Response(200, {"Content-Type": "application/json"}, self._answer(verify(body, signature, secret)))
        except BadSignature:
            return Response(401, {}, b"")
        except Retry as retry:
            return Response(503, {"Retry-After": str(math.ceil(retry.seconds))}, b"")

    def wsgi(self, environ: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
        """The same as a WSGI application."""
        request = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        status, headers, body = self.respond(request, environ.get("HTTP_WAYBILL_SIGNATURE"))
        start_response(f"{status} {HTTPStatus(status).phrase}", [*headers.items(), ("Content-Length", str(len(body)))])
        return [body]

    def _answer(self, request: dict[str, Any]) -> bytes:
        rows = ",".join([self._answer_row(sent, request) for sent in request["rows"]])
        return f'{{"rows":[{rows}]}}'.encode()

    def _answer_row(self, sent: dict[str, Any], request: dict[str, Any]) -> str:
        number, values = sent["item_no"], sent["values"]
        row = Row(values, number, sent["key"], request)
        try:
            try:
                said = self._said(row, values, self._function(row))
            except Reject as reject:
                said = {"problems": reject.problems, **changes(row, values)}
            except Skip:
                said = {"skip": True, **changes(row, values)}
            return ENCODER.encode({"item_no": number, **said}) if said else f'{{"item_no":{number}}}'
        except Retry:
            raise
        except Exception:
            # Its text may hold what the file's owner must not see.
            log.exception("row %s of task %s raised an error", number, row.task)
            return ENCODER.encode({"item_no": number, "problems": [{"message": "the application met an error"}]})


def hook(function: Callable[[Row], Mapping[str, Any] | None]) -> Endpoint[Mapping[str, Any] | None]:
    """The function may change the row, return values to set, or raise `Reject`, `Skip` or `Retry`."""

    def said(row: Row, sent: dict[str, Any], result: object) -> dict[str, Any]:
        if isinstance(result, Mapping):
            row.update(result)
        elif result is not None:
            raise TypeError(f"a hook returns a mapping or None, and not {type(result).__name__}")
        return changes(row, sent)

    return Endpoint(function, said)


def writer(function: Callable[[Row], Saved | None]) -> Endpoint[Saved | None]:
    """The function saves the row, or raises `Reject`, `Skip` or `Retry`. A row may come again, with the same `key`."""

    def said(_row: Row, _sent: object, result: object) -> dict[str, Any]:
        if not isinstance(result, Saved | None):
            raise TypeError(f"a writer returns Saved or None, and not {type(result).__name__}")
        return {} if result is None else {"outcome": result.outcome, "result_id": result.result_id}

    return Endpoint(function, said)


def changes(row: Row, sent: dict[str, Any]) -> dict[str, Any]:
    """A list or an object may have been changed in place, so it always goes back."""
    values = {name: new for name, new in row.items() if new is not sent.get(name, row) or type(new) in (dict, list)}
    return {"values": values} if values else {}


def spelt(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return format(value, "f") if isinstance(value, Decimal) else str(value)
    raise TypeError(f"{type(value).__name__} cannot be a row's value")


ENCODER = json.JSONEncoder(default=spelt, allow_nan=False, separators=(",", ":"))
