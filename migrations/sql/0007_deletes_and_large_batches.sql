ALTER TABLE waybill.sys_task ADD deleted bigint NOT NULL DEFAULT 0;
ALTER TABLE waybill.sys_lane ADD deleted bigint NOT NULL DEFAULT 0;
ALTER TABLE waybill.sys_chunk_state ADD would_delete smallint NOT NULL DEFAULT 0;

-- The view learns the mark d, for an item that deleted something.
CREATE OR REPLACE VIEW waybill.sys_chunk_detail AS
SELECT s.task_id, s.chunk_no, 'validating' AS stage,
       coalesce(c.item_nos[m.n], c.first_item + m.n - 1) AS item_no,
       coalesce(c.names[m.n], c.keys[m.n]) AS item_name,
       CASE m.mark WHEN 'x' THEN 'failed' ELSE 'succeeded' END AS status,
       NULL::text AS outcome,
       coalesce(c.locations[m.n], 'row ' || coalesce(c.item_nos[m.n], c.first_item + m.n - 1)) AS source_location,
       c.keys[m.n] AS idempotency_key,
       c.messages[m.n] AS message,
       c.displays[m.n] AS display_data,
       NULL::text AS result_type,
       NULL::text AS result_id,
       coalesce(c.problems[m.n], '[]') AS problems,
       s.passed < s.items AS among_failures
FROM waybill.sys_chunk_state s
CROSS JOIN LATERAL (SELECT * FROM waybill.sys_chunk WHERE task_id = s.task_id AND chunk_no = s.chunk_no OFFSET 0) c
CROSS JOIN LATERAL string_to_table(s.marks, NULL) WITH ORDINALITY AS m (mark, n)
UNION ALL
SELECT s.task_id, s.chunk_no, 'processing',
       coalesce(c.item_nos[m.n], c.first_item + m.n - 1),
       coalesce(c.names[m.n], c.keys[m.n]),
       CASE m.mark WHEN '.' THEN 'pending' WHEN 'e' THEN 'failed' ELSE 'succeeded' END,
       CASE lower(m.mark) WHEN 'i' THEN 'inserted' WHEN 'u' THEN 'updated' WHEN 'd' THEN 'deleted'
                          WHEN 'n' THEN 'unchanged' WHEN 'f' THEN 'filtered' END,
       coalesce(c.locations[m.n], 'row ' || coalesce(c.item_nos[m.n], c.first_item + m.n - 1)),
       c.keys[m.n],
       o.message,
       c.displays[m.n],
       CASE WHEN m.mark IN ('I', 'U', 'N', 'F', 'D') THEN s.result_type
            WHEN o.result_id IS NOT NULL THEN o.result_type END,
       CASE WHEN m.mark IN ('I', 'U', 'N', 'F', 'D') THEN c.keys[m.n] ELSE o.result_id END,
       coalesce(o.problems, '[]'),
       s.failed > 0
FROM waybill.sys_chunk_state s
CROSS JOIN LATERAL (SELECT * FROM waybill.sys_chunk WHERE task_id = s.task_id AND chunk_no = s.chunk_no OFFSET 0) c
JOIN waybill.sys_task t ON t.id = s.task_id AND t.decided_at IS NOT NULL
CROSS JOIN LATERAL string_to_table(s.marks, NULL) WITH ORDINALITY AS m (mark, n)
LEFT JOIN LATERAL (
    SELECT CASE WHEN o.position = m.n THEN o.message END AS message,
           CASE WHEN o.position = m.n THEN o.problems END AS problems,
           coalesce(o.result_types[m.n - o.position + 1], o.result_types[1]) AS result_type,
           o.result_ids[m.n - o.position + 1] AS result_id
    FROM waybill.sys_outcome o
    WHERE m.mark IN ('e', 'i', 'u', 'n', 'f', 'd')
      AND o.task_id = s.task_id AND o.chunk_no = s.chunk_no AND o.position <= m.n
    ORDER BY o.position DESC
    LIMIT 1
) o ON true
WHERE m.mark <> 'x';

DROP FUNCTION waybill.settle;

-- The gate: replaces the marks of a batch's chunks if they are as the batch found them, or raises. It follows the
-- processor's writes in their transaction. Plans are cached while these tables are small, so scans are ruled out.
CREATE FUNCTION waybill.settle(
    task bigint, this_execution integer, this_lane integer, label text,
    counts integer[],  -- inserted, updated, unchanged, filtered, failed in a transform, failed in the write, deleted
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
        deleted = deleted + counts[7], updated_at = now(),
        commits = commits + (counts[1] + counts[2] + counts[3] + counts[4] + counts[7] > 0)::integer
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
