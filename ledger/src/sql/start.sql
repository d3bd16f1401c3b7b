-- The execution's row says whether a worker has begun: a task that was paused while queued is already running.
WITH task AS (
    UPDATE waybill.sys_task t
    SET status = 'running', started_at = coalesce(t.started_at, now()),
        phase = CASE WHEN t.is_job THEN 'processing' WHEN t.phase = 'uploading' THEN 'validating' ELSE t.phase END
    FROM waybill.sys_execution e
    WHERE (t.id, t.execution) = ($1, $2) AND t.status IN ('queued', 'running') AND t.hold IS NULL
      AND (e.task_id, e.execution) = ($1, $2) AND e.started_at IS NULL
    RETURNING t.id
)
UPDATE waybill.sys_execution SET started_at = now(), updated_at = now()
FROM task
WHERE task_id = task.id AND execution = $2 AND started_at IS NULL
