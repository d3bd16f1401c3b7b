SELECT u.chunk_no, u.position, u.records, u.packed, u.unpacked_bytes, c.keys[u.position:] AS keys,
       coalesce(c.item_nos[u.position:],
                ARRAY(SELECT generate_series(c.first_item + u.position - 1, c.first_item + cardinality(c.keys) - 1))) AS item_nos
FROM (
    SELECT *, sum(bytes) OVER (ORDER BY chunk_no DESC, position DESC) - bytes AS bytes_before
    FROM (
        -- The size is known without fetching the records.
        SELECT *, coalesce(unpacked_bytes, pg_column_size(records)) AS bytes FROM waybill.sys_undo
        WHERE task_id = $1 AND (chunk_no, position) < ($2, $3)
        ORDER BY chunk_no DESC, position DESC
        LIMIT 100
    ) newest
) u
CROSS JOIN LATERAL (SELECT * FROM waybill.sys_chunk_arrays WHERE task_id = $1 AND chunk_no = u.chunk_no OFFSET 0) c
WHERE u.bytes_before < $4
ORDER BY u.chunk_no DESC, u.position DESC
