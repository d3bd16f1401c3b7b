SELECT u.chunk_no, u.position, coalesce(c.item_nos[u.position + r.n - 1], c.first_item + u.position + r.n - 2) AS item_no,
       c.keys[u.position + r.n - 1], r.record
FROM (
    SELECT *, sum(bytes) OVER (ORDER BY chunk_no DESC, position DESC) - bytes AS bytes_before
    FROM (
        -- The size is known without fetching the records.
        SELECT chunk_no, position, records, pg_column_size(records) AS bytes FROM waybill.sys_undo
        WHERE task_id = $1 AND (chunk_no, position) < ($2, $3)
        ORDER BY chunk_no DESC, position DESC
        LIMIT 100
    ) newest
) u
CROSS JOIN LATERAL (SELECT * FROM waybill.sys_chunk WHERE task_id = $1 AND chunk_no = u.chunk_no OFFSET 0) c
CROSS JOIN LATERAL unnest(u.records) WITH ORDINALITY AS r (record, n)
WHERE u.bytes_before < $4 AND r.record IS NOT NULL
ORDER BY item_no DESC
