ALTER TABLE waybill.sys_task
    ADD mode        text GENERATED ALWAYS AS (
        CASE processor WHEN 'table' THEN coalesce(template ->> 'mode', 'insert') END) STORED,
    ADD exit_status text,
    ADD has_output  boolean NOT NULL DEFAULT false,
    -- For a job that runs once: a digest of its parameters and its file.
    ADD once_key    text,
    -- The first task in its chain of retries. An older retry has none, and keeps the keys that it has stored.
    ADD origin_id   bigint,
    -- The batch that a service last asked to wait.
    ADD deferred    jsonb;

UPDATE waybill.sys_task SET has_output = true WHERE is_handler AND result_name IS NOT NULL;

CREATE UNIQUE INDEX sys_task_once ON waybill.sys_task (kind, md5(scope::text), once_key) WHERE once_key IS NOT NULL;
CREATE INDEX sys_task_by_target ON waybill.sys_task (target) WHERE target IS NOT NULL;

ALTER TABLE waybill.sys_execution
    ADD exit_status text,
    -- Set when the next execution begins. Until then sys_context has it.
    ADD context     jsonb;

-- A task's context, or that of a job's latest step.
CREATE FUNCTION waybill.context(task bigint) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT data FROM waybill.sys_context
    WHERE task_id = coalesce((SELECT max(id) FROM waybill.sys_task WHERE job_id = task), task)
$$;

-- When a kind with a rate limit may begin its next item.
CREATE TABLE waybill.sys_rate (
    kind    text PRIMARY KEY,
    next_at timestamptz NOT NULL
) WITH (fillfactor = 30);
