"""A client for the HTTP API."""

import itertools
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import httpx

from ._sources import Source, as_file
from ._task import Task, WaybillError

ROUTES = "/api-backend/system/batchJob"
# How long `wait` bears a server that does not answer, as while it is being restarted.
OUTAGE_SECONDS = 60


class Refused(WaybillError):
    """The server has refused a request. `code` says why, as in `forbidden` or `wrong_state`."""

    def __init__(self, status: int, code: str | None, detail: str) -> None:
        super().__init__(status, code, detail)
        self.status, self.code, self.detail = status, code, detail

    def __str__(self) -> str:
        return self.detail


@dataclass(frozen=True)
class FailedRow:
    """`cells` are the row's, by their headers. Each of the `problems` has a `code`, and may have a `field`."""

    item_no: int
    message: str
    cells: dict[str, str] | None
    problems: list[dict[str, Any]]


class Client:
    """Speaks to `waybill serve` as one caller. `token` may be a function, which is asked for each request."""

    def __init__(self, url: str, token: str | Callable[[], str], *, timeout: float = 120) -> None:
        def authorize(request: httpx.Request) -> httpx.Request:
            request.headers["Authorization"] = f"Bearer {token() if callable(token) else token}"
            return request

        self._routes = url.rstrip("/") + ROUTES
        self._http = httpx.Client(auth=authorize, timeout=timeout)

    def __enter__(self) -> "Client":  # noqa: PYI034 (Python 3.10 has no Self)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(
        self,
        kind: str,
        file: Source | tuple[str, BinaryIO | bytes] | None = None,
        *,
        params: Mapping[str, object] | None = None,
        instance_key: str | None = None,
        **options: object,
    ) -> Task:
        """Starts a task or a job. `file` is a path, a data frame, or a name with its content.

        The options are the fields of the form, as in `confirm=True, sheet="March"`.
        """
        fields = {"kind": kind, "params": params, **options}
        form: dict[str, Any] = {name: (None, spelt(value)) for name, value in fields.items() if value is not None}
        with ExitStack() as stack:
            if isinstance(file, tuple):
                form["file"] = file
            elif file is not None:
                path = Path(stack.enter_context(as_file(file)))
                form["file"] = (path.name, stack.enter_context(path.open("rb")))
            headers = {} if instance_key is None else {"Idempotency-Key": instance_key}
            return Task.from_json(self._ask("POST", "", files=form, headers=headers))

    def get(self, task: Task | int) -> Task:
        return Task.from_json(self._ask("GET", path_of(task)))

    def wait(
        self, task: Task | int, *, on_progress: Callable[[Task], object] | None = None, timeout: float | None = None
    ) -> Task:
        """Returns once the task has ended, or waits for a person. `on_progress` is told of each change.

        If it is a step of a job that waits, it returns that step. Confirm the step, and wait for the job again.
        """
        began = answered = time.monotonic()
        last, pause = None, 0.05
        while True:
            try:
                now, answered = self._get_or_held_step(task), time.monotonic()
            except (httpx.TransportError, Refused) as error:
                if (isinstance(error, Refused) and error.status < 500) or time.monotonic() > answered + OUTAGE_SECONDS:
                    raise
            else:
                if on_progress and now != last:
                    on_progress(now)
                if now.has_ended or now.hold:
                    return now
                last = now
            if timeout is not None and time.monotonic() > began + timeout:
                raise TimeoutError(f"the task has not ended in {timeout} s, and goes on")
            time.sleep(pause)
            pause = min(2 * pause, 0.5)

    def _get_or_held_step(self, task: Task | int) -> Task:
        now = self.get(task)
        steps = self._ask("GET", path_of(task, "steps")) if now.json["is_job"] and now.status == "running" else []
        return next((Task.from_json(step) for step in steps if step["hold"] == "confirmation"), now)

    def failed_rows(self, task: Task | int) -> Iterator[FailedRow]:
        for number in itertools.count(1):
            page = self._ask("GET", path_of(task, "rows"), params={"page": number, "page_size": 1000})
            yield from (
                FailedRow(row["item_no"], row["message"], row["cells"], row["problems"]) for row in page["rows"]
            )
            if number * page["page_size"] >= page["total"]:
                return

    def download(self, task: Task | int, path: str | os.PathLike[str]) -> None:
        """Saves an export's file, or an import's failed rows. Those are CSV if the path ends so, and else a workbook."""
        query = {"csv": "true"} if Path(path).suffix.lower() == ".csv" else {}
        with self._http.stream("GET", self._routes + path_of(task, "result"), params=query) as response:
            check(response)
            with open(path, "wb") as file:
                file.writelines(response.iter_bytes())

    def confirm(self, task: Task | int) -> Task:
        return self._act(task, "confirm")

    def cancel(self, task: Task | int) -> Task:
        return self._act(task, "cancel")

    def pause(self, task: Task | int) -> Task:
        return self._act(task, "pause")

    def resume(self, task: Task | int) -> Task:
        return self._act(task, "resume")

    def restart(self, task: Task | int, *, accept: Sequence[str] = ()) -> Task:
        return self._act(task, "restart", params={"accept": ",".join(accept)} if accept else {})

    def retry(self, task: Task | int, edits: Mapping[int, Mapping[str, str | None]] | None = None, **more: Any) -> Task:
        """A new task of the rows that are not written. `edits` give new cells by row and header: `{3: {"Qty": "12"}}`."""
        rows = (edits or {}).items()
        cells = [{"item_no": no, "header": header, "value": value} for no, row in rows for header, value in row.items()]
        return self._act(task, "retry", json={"edits": cells, **more})

    def undo(self, task: Task | int) -> Task:
        """A new task that takes the import back."""
        return self._act(task, "undo")

    def _act(self, task: Task | int, action: str, **request: Any) -> Task:
        return Task.from_json(self._ask("POST", path_of(task, action), **request))

    def _ask(self, method: str, path: str, **request: Any) -> Any:
        response = self._http.request(method, self._routes + path, **request)
        check(response)
        return response.json()


def path_of(task: Task | int, *more: str) -> str:
    return "/".join(["", str(task.id if isinstance(task, Task) else int(task)), *more])


def spelt(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def check(response: httpx.Response) -> None:
    if response.is_success:
        return
    response.read()
    # A proxy answers in words of its own.
    problem = response.json() if "problem+json" in response.headers.get("Content-Type", "") else {}
    detail = problem.get("detail", f"the server answered {response.status_code} {response.reason_phrase}")
    raise Refused(response.status_code, problem.get("code"), detail)
