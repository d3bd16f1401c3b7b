WITH task AS (
    INSERT INTO waybill.sys_task (
        id, kind, processor, is_job, is_handler, restartable, source_name, source_key, input_mode, input_fingerprint,
        created_by, scope, params, options, template, target, instance_key, parent_id, link, job_id, step,
        job_execution, max_lanes, starts_over, once_key, origin_id, deployment, workflow_id, checked_at, warnings, notices,
        input_stamp)
    SELECT next.id, n.kind, n.processor, n.is_job, n.is_handler, n.restartable, n.source_name, n.source_key,
        n.input_mode, n.input_fingerprint, n.created_by, n.scope, n.params, n.options, n.template, n.target,
        n.instance_key, n.parent_id, n.link, n.job_id, n.step, n.job_execution, n.max_lanes, n.starts_over,
        n.once_key, n.origin_id, $2,
        format('%s.%s-%s.1', $3::text, CASE WHEN n.is_job THEN 'job' ELSE 'task' END, next.id),
        CASE WHEN $4 THEN now() END, $5, $6, n.input_stamp
    FROM jsonb_populate_record(NULL::waybill.sys_task, $1) n,
         nextval('waybill.sys_task_id_seq') next (id)
    RETURNING id
), context AS (
    INSERT INTO waybill.sys_context SELECT id, $1 -> 'context' FROM task WHERE $1 -> 'context' <> '{}'
)
INSERT INTO waybill.sys_execution (task_id, execution) SELECT id, 1 FROM task
RETURNING task_id
