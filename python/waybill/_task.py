"""A task, as the command line and the HTTP API give it."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

Status = Literal["queued", "running", "cancel_requested", "succeeded", "partial_failed", "failed", "cancelled"]


class WaybillError(Exception):
    """The base of this package's errors."""


@dataclass(frozen=True)
class Task:
    """A task or a job at one moment. `json` has all of its fields."""

    id: int
    kind: str
    status: Status
    hold: Literal["confirmation", "paused"] | None
    waiting: str | None
    progress: int
    total: int | None
    processed: int
    succeeded: int
    failed: int
    inserted: int
    updated: int
    unchanged: int
    filtered: int
    deleted: int
    preview: dict[str, Any] | None
    warnings: list[str]
    error_message: str | None
    json: dict[str, Any] = field(repr=False)

    @classmethod
    def from_json(cls, json: dict[str, Any]) -> "Task":
        return cls(**{own.name: json[own.name] for own in fields(cls) if own.name != "json"}, json=json)

    @property
    def has_ended(self) -> bool:
        return self.json["finished_at"] is not None

    def check(self) -> "Task":
        """Raises `TaskFailed` if the task has ended in any other way than with success for every row."""
        if self.has_ended and self.status != "succeeded":
            raise TaskFailed(self)
        return self


class TaskFailed(WaybillError):
    """Some rows have failed, or the whole task has. The rows that have succeeded stay."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.task = task

    def __str__(self) -> str:
        task = self.task
        causes = [f"row {group['item_no']}: {group['message']}" for group in task.json["failure_groups"][:3]]
        counts = f"task {task.id} is {task.status}, with {task.succeeded} succeeded and {task.failed} failed"
        return "; ".join(filter(None, [counts, task.error_message, *causes]))
