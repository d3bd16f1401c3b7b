-- What tells a repeated load from a new one, and what a job's steps came to.
ALTER TABLE waybill.sys_task
    ADD input_part  text,
    ADD known_loads bigint[],
    ADD steps       jsonb NOT NULL DEFAULT '[]';

DROP INDEX waybill.sys_task_by_fingerprint;
CREATE INDEX sys_task_by_fingerprint ON waybill.sys_task (input_fingerprint) WHERE input_mode = 'file';
CREATE INDEX sys_task_in_part ON waybill.sys_task (source_name, created_at)
    WHERE input_mode = 'file' AND status IN ('partial_failed', 'failed', 'cancelled');

DROP FUNCTION waybill.earlier_imports;
DROP FUNCTION waybill.messages;
DROP FUNCTION waybill.notice;

-- The tasks of other chains whose rows stand in this one's target, or are being written there: those of the same bytes,
-- and those whose file had the same name and has lately loaded in part. A task of an older release names no part.
CREATE FUNCTION waybill.earlier_loads(task waybill.sys_task) RETURNS SETOF waybill.sys_task
LANGUAGE sql STABLE AS $$
    SELECT * FROM waybill.sys_task e
    WHERE e.input_mode = 'file' AND NOT e.is_job AND e.decided_at IS NOT NULL
      AND (e.input_fingerprint = task.input_fingerprint
           OR (e.source_name = task.source_name AND e.created_at > now() - interval '7 days'
               AND e.status IN ('partial_failed', 'failed', 'cancelled')))
      AND e.target IS NOT DISTINCT FROM task.target AND (e.target IS NOT NULL OR e.kind = task.kind)
      AND e.scope = task.scope AND (e.input_part IS NULL OR e.input_part = task.input_part)
      AND coalesce(e.origin_id, e.id) <> coalesce(task.origin_id, task.id)
      AND (e.finished_at IS NULL
           OR e.inserted + CASE WHEN e.target IS NULL THEN 0 ELSE e.updated + e.deleted END > waybill.undone(e.id))
    ORDER BY e.id DESC
$$;

-- Where the ledger lives. A dump that is restored, or a database that is made from this one, is in another place.
CREATE FUNCTION waybill.place() RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    own oid := (SELECT oid FROM pg_database WHERE datname = current_database());
BEGIN
    RETURN format('%s/%s', (pg_control_system()).system_identifier, own);
EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR undefined_function THEN
    RETURN format('/%s', own);
END $$;

ALTER TABLE waybill.sys_ledger ADD place text NOT NULL DEFAULT '', ADD earlier_ids jsonb NOT NULL DEFAULT '[]';
UPDATE waybill.sys_ledger SET place = waybill.place();

-- Whether retention has taken the rows' values out of the task's receipts.
ALTER TABLE waybill.sys_task ADD values_gone boolean NOT NULL DEFAULT false;
CREATE INDEX sys_task_with_values ON waybill.sys_task (id)
    WHERE input_gone AND NOT values_gone AND input_mode IN ('file', 'receipts');

-- A message without the value that it quotes. With more quotes than one pair, nobody can say where a value ends.
CREATE FUNCTION waybill.without_values(message text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN regexp_replace(message, CASE WHEN message ~ '^[^"]*"[^"]*"[^"]*$' THEN '".*"' ELSE '".*' END, '"..."');

-- When the task's precheck began, since when no other sync of its table may have written.
ALTER TABLE waybill.sys_task ADD precheck_began_at timestamptz;
CREATE INDEX sys_task_syncs ON waybill.sys_task (target, finished_at) WHERE mode = 'sync';

-- A value as Waybill keeps it, whichever styles the statement around it runs under.
CREATE FUNCTION waybill.printed(value anyelement) RETURNS text
LANGUAGE plpgsql STABLE SET DateStyle = ISO SET IntervalStyle = postgres SET bytea_output = hex AS $$
BEGIN
    RETURN CASE WHEN num_nulls(value) = 0 THEN format('%s', value) END;
END $$;
