WITH new AS (
    SELECT *, ($3 + n - 1)::integer AS chunk_no
    FROM unnest($6::bigint[], $7::text[], $8::text[], $9::text[], $10::text[], $11::text[], $12::text[], $13::text[],
                $14::text[], $15::smallint[], $16::smallint[], $17::smallint[], $19::smallint[], $20::text[])
        WITH ORDINALITY AS new (first_item, keys, item_nos, names, locations, displays, messages, problems,
                                marks, passed, would_update, would_keep, would_delete, item_rows, n)
), sums AS (
    SELECT count(*)::integer AS chunks, sum(octet_length(marks)) AS items, sum(octet_length(marks) - passed) AS rejected FROM new
), task AS (
    UPDATE waybill.sys_task t
    SET chunk_count = t.chunk_count + s.chunks, progress = t.progress + s.items, rejected = t.rejected + s.rejected,
        failed = t.failed + s.rejected, plan = CASE WHEN $3 = 0 THEN $5 ELSE t.plan END, waiting = NULL,
        ranked = t.ranked OR $18
    FROM sums s
    WHERE t.id = $1 AND t.chunk_count = $3 AND t.total IS NULL AND ($3 = 0 OR t.plan IS NOT DISTINCT FROM $5)
    RETURNING s.*
), chunks AS (
    INSERT INTO waybill.sys_chunk
    SELECT $1, first_item, chunk_no, NULL, item_nos::bigint[], names::text[], locations::text[],
           displays::text[], messages::text[], problems::jsonb[], item_rows::text[], keys
    FROM new, task
), states AS (
    INSERT INTO waybill.sys_chunk_state
    SELECT $1, chunk_no, octet_length(marks), passed, passed, 0, would_update, would_keep, marks, NULL, would_delete
    FROM new, task
), segment AS (
    INSERT INTO waybill.sys_segment SELECT $1, $3, $3 + chunks, $4 FROM task WHERE $4::text IS NOT NULL
)
UPDATE waybill.sys_execution e
SET read = e.read + task.items, read_skips = e.read_skips + task.rejected, updated_at = now()
FROM task
WHERE e.task_id = $1 AND e.execution = $2
