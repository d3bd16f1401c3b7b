ALTER TABLE waybill.sys_task
    -- The task that has taken over whatever this one left unwritten: its retry, or a job's new try at its step.
    ADD superseded_by bigint,
    -- The lanes that its template asks for, instead of the processor's own number.
    ADD max_lanes     integer,
    -- The most items that a batch may have, once larger ones have outlasted a timeout.
    ADD max_batch     integer,
    -- Whether some items have a rank, which then gives the order of writing.
    ADD ranked        boolean NOT NULL DEFAULT false;

-- An older retry took only failed items, so it superseded its task only if nothing else was left.
UPDATE waybill.sys_task t SET superseded_by = r.id
FROM waybill.sys_task r
WHERE r.parent_id = t.id AND r.link = 'retry' AND t.decided_at IS NOT NULL AND t.processed = t.total
  AND r.instance_key = format('retry of task %s, execution %s', t.id, t.execution);

-- Ends a backend if this session may. A login that acts as another role has that right only as itself.
CREATE FUNCTION waybill.terminate(backend integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    acting text := current_setting('role');
BEGIN
    PERFORM pg_terminate_backend(backend);
EXCEPTION WHEN insufficient_privilege THEN
    BEGIN
        PERFORM set_config('role', 'none', true);
        PERFORM pg_terminate_backend(backend);
        PERFORM set_config('role', acting, true);
    EXCEPTION WHEN insufficient_privilege THEN
        RAISE WARNING 'this role may not end the backend %', backend;
    END;
END $$;
