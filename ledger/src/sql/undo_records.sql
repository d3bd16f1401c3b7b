SELECT coalesce(c.item_nos[u.position + r.n - 1], c.first_item + u.position + r.n - 2) AS item_no,
       c.keys[u.position + r.n - 1], r.record
FROM waybill.sys_undo u
JOIN waybill.sys_chunk c USING (task_id, chunk_no)
CROSS JOIN LATERAL unnest(u.records) WITH ORDINALITY AS r (record, n)
WHERE u.task_id = $1 AND u.chunk_no >= $2 AND u.chunk_no < $3 AND c.chunk_no >= $2 AND c.chunk_no < $3
  AND r.record IS NOT NULL
ORDER BY item_no DESC
