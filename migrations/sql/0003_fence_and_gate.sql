-- Orders the attempts of activities, so that a newer one can end the transactions of an older one.
CREATE SEQUENCE waybill.sys_ticket;

-- The advisory lock of a task. The high bits keep it away from the small numbers that applications use.
CREATE FUNCTION waybill.fence_key(task bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT x'5742000000000000'::bigint + task $$;

-- The fence, which every write of an activity passes at READ COMMITTED. An ending takes the same lock exclusively.
-- The check is a statement of its own, so that its snapshot is taken after the wait for the lock.
CREATE FUNCTION waybill.enter(task bigint, this_execution integer, label text) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM set_config('application_name', label, true), pg_advisory_xact_lock_shared(waybill.fence_key(task));
    PERFORM FROM waybill.sys_task
    WHERE id = task AND execution = this_execution AND status = 'running' AND hold IS NULL AND error_message IS NULL;
    IF NOT FOUND THEN
        RAISE 'task % is not open for writing', task USING ERRCODE = 'WB001';
    END IF;
END $$;

-- The gate: moves a batch's marks on from pending, or raises. It follows the processor's writes in their transaction.
-- Plans are cached while these tables are still small, so sequential scans are ruled out.
CREATE FUNCTION waybill.settle(
    task bigint, this_execution integer, this_lane integer, label text,
    chunk integer, first integer, before text, after text, keyed_type text,
    counts integer[],  -- inserted, updated, unchanged, filtered, failed in a transform, failed in the write
    failure text, failure_problems jsonb, types text[], ids text[], undo bytea[], context jsonb
) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    failures integer := counts[5] + counts[6];
BEGIN
    IF current_setting('application_name') <> label THEN
        RAISE 'the fenced transaction has ended' USING ERRCODE = 'WB003';
    END IF;
    UPDATE waybill.sys_chunk_state
    SET marks = overlay(marks PLACING after FROM first),
        pending = pending - counts[1] - counts[2] - counts[3] - counts[4] - failures,
        failed = failed + failures,
        result_type = coalesce(result_type, keyed_type)
    WHERE task_id = task AND chunk_no = chunk AND substr(marks, first, length(before)) = before
      AND (result_type = keyed_type) IS NOT FALSE;
    IF NOT FOUND THEN
        RAISE 'these items are no longer pending' USING ERRCODE = 'WB002';
    END IF;
    UPDATE waybill.sys_lane
    SET inserted = inserted + counts[1], updated = updated + counts[2], unchanged = unchanged + counts[3],
        filtered = filtered + counts[4], process_skips = process_skips + counts[5],
        write_skips = write_skips + counts[6], commits = commits + (failures = 0)::integer, updated_at = now()
    WHERE task_id = task AND execution = this_execution AND lane = this_lane;
    IF failure IS NOT NULL OR ids IS NOT NULL THEN
        INSERT INTO waybill.sys_outcome VALUES (task, chunk, first, failure, failure_problems, types, ids);
    END IF;
    IF undo IS NOT NULL THEN
        INSERT INTO waybill.sys_undo VALUES (task, chunk, first, undo);
    END IF;
    IF context IS NOT NULL THEN
        INSERT INTO waybill.sys_context VALUES (task, context) ON CONFLICT (task_id) DO UPDATE SET data = excluded.data;
    END IF;
END $$;
