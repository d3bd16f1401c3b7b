WITH task AS (
    UPDATE waybill.sys_task t
    SET status = $3, finished_at = now(), hold = NULL, hold_until = NULL, waiting = NULL, wake = false,
        error_message = $5, error = $10, failure_groups = $11, result = $6, result_key = $7, result_name = $8,
        has_output = $12, exit_status = $13,
        phase = CASE WHEN $9 THEN 'summarizing' ELSE t.phase END,
        total = CASE WHEN t.is_job THEN c.total ELSE t.total END,
        inserted = c.inserted, updated = c.updated, unchanged = c.unchanged, filtered = c.filtered, deleted = c.deleted,
        succeeded = c.inserted + c.updated + c.unchanged + c.filtered + c.deleted, failed = c.failed
    FROM jsonb_populate_record(NULL::waybill.sys_task, $2) c
    WHERE t.id = $1
    RETURNING t.*
), steps AS (
    UPDATE waybill.sys_task SET status = 'cancel_requested', hold = NULL, wake = true
    WHERE job_id = $1 AND status IN ('queued', 'running')
)
UPDATE waybill.sys_execution e
SET status = $3, exit_code = $4, exit_message = $5, exit_status = $13, finished_at = now(), updated_at = now(),
    failures = CASE WHEN $5 IS NULL THEN e.failures
                    ELSE e.failures[greatest(cardinality(e.failures) - 18, 1):] || $5::text END
FROM task
WHERE (e.task_id, e.execution) = (task.id, task.execution)
