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

DROP FUNCTION waybill.settle;

-- The gate: replaces the marks of a batch's chunks if they are as the batch found them, or raises. It follows the
-- processor's writes in their transaction. Plans are cached while these tables are small, so scans are ruled out.
CREATE FUNCTION waybill.settle(
    task bigint, this_execution integer, this_lane integer, label text,
    counts integer[],  -- inserted, updated, unchanged, filtered, failed in a transform, failed in the write
    chunks integer[], befores text[], afters text[], keyed_types text[],
    -- A row of sys_outcome at each index. Types and ids are array literals.
    outcome_chunks integer[], outcome_positions integer[], failures text[], failure_problems jsonb[], types text[], ids text[],
    -- A row of sys_undo at each index, whose records lie between these two bounds in `undo`.
    undo_chunks integer[], undo_positions integer[], undo_firsts integer[], undo_lasts integer[], undo bytea[],
    context jsonb
) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    moved integer;
BEGIN
    IF current_setting('application_name') <> label THEN
        RAISE 'the fenced transaction has ended' USING ERRCODE = 'WB003';
    END IF;
    UPDATE waybill.sys_chunk_state s
    SET marks = c.after,
        pending = length(c.after) - length(replace(c.after, '.', '')),
        failed = length(c.after) - length(replace(c.after, 'e', '')),
        result_type = c.keyed_type
    FROM unnest(chunks, befores, afters, keyed_types) c (chunk, before, after, keyed_type)
    -- Statistics know no new task, so the last condition keeps a join from walking all its chunks.
    WHERE s.task_id = task AND s.chunk_no = c.chunk AND s.marks = c.before AND s.chunk_no = ANY (chunks);
    GET DIAGNOSTICS moved = ROW_COUNT;
    IF moved <> cardinality(chunks) THEN
        RAISE 'these items are no longer pending' USING ERRCODE = 'WB002';
    END IF;
    UPDATE waybill.sys_lane
    SET inserted = inserted + counts[1], updated = updated + counts[2], unchanged = unchanged + counts[3],
        filtered = filtered + counts[4], process_skips = process_skips + counts[5], write_skips = write_skips + counts[6],
        commits = commits + (counts[1] + counts[2] + counts[3] + counts[4] > 0)::integer, updated_at = now()
    WHERE task_id = task AND execution = this_execution AND lane = this_lane;
    IF cardinality(outcome_chunks) > 0 THEN
        INSERT INTO waybill.sys_outcome
        SELECT task, o.chunk, o.first, o.failure, o.problems, o.types::text[], o.ids::text[]
        FROM unnest(outcome_chunks, outcome_positions, failures, failure_problems, types, ids)
            o (chunk, first, failure, problems, types, ids);
    END IF;
    IF cardinality(undo_chunks) > 0 THEN
        INSERT INTO waybill.sys_undo
        SELECT task, u.chunk, u.first, undo[u.low:u.high]
        FROM unnest(undo_chunks, undo_positions, undo_firsts, undo_lasts) u (chunk, first, low, high);
    END IF;
    IF context IS NOT NULL THEN
        INSERT INTO waybill.sys_context VALUES (task, context) ON CONFLICT (task_id) DO UPDATE SET data = excluded.data;
    END IF;
END $$;
