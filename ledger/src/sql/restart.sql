WITH task AS (
    UPDATE waybill.sys_task
    SET execution = execution + 1,
        workflow_id = regexp_replace(workflow_id, '[0-9]+$', (execution + 1)::text),
        status = 'queued', finished_at = NULL, error_message = NULL, error_data = NULL, error = NULL, waiting = NULL,
        result_key = NULL, result_name = NULL, has_output = false, exit_status = NULL, job_execution = $2,
        -- With no stamp to compare, the next activity hashes the whole input.
        input_stamp = NULL,
        rest_until = NULL, rests = 0, strain = '{}', deferred = NULL,
        lane_workers = '{}', lost_workers = '{}', max_batch = NULL, wake = false,
        checked_at = CASE WHEN $3 THEN now() END
    WHERE id = $1
    RETURNING id, execution
), earlier AS (
    UPDATE waybill.sys_execution e SET context = waybill.context(task.id)
    FROM task WHERE (e.task_id, e.execution) = (task.id, task.execution - 1)
)
INSERT INTO waybill.sys_execution (task_id, execution) SELECT id, execution FROM task
