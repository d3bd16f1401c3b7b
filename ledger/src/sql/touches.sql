-- $3 asks for a match in any case. A key that the database made is in sys_outcome alone.
WITH wanted AS (SELECT array_agg(CASE WHEN $3 THEN lower(key) ELSE key END) AS keys FROM unnest($2::text[]) key),
quoted AS MATERIALIZED (SELECT '"' || replace(replace(key, E'\\', E'\\\\'), '"', E'\\"') || '"' AS key FROM wanted, unnest(keys) key),
chunks AS (
    SELECT task_id, chunk_no FROM waybill.sys_chunk
    WHERE task_id = ANY ($1)
      AND (EXISTS (SELECT FROM quoted WHERE strpos(CASE WHEN $3 THEN lower(keys_literal) ELSE keys_literal END, key) > 0)
           OR CASE WHEN $3 THEN lower(keys::text)::text[] ELSE keys END && (SELECT keys FROM wanted))
    UNION
    SELECT task_id, chunk_no FROM waybill.sys_outcome
    WHERE task_id = ANY ($1)
      AND CASE WHEN $3 THEN lower(result_ids::text)::text[] ELSE result_ids END && (SELECT keys FROM wanted)
)
SELECT to_json(d) AS detail, undo.*
FROM chunks CROSS JOIN wanted
CROSS JOIN LATERAL (
    SELECT * FROM waybill.sys_chunk_detail WHERE task_id = chunks.task_id AND chunk_no = chunks.chunk_no OFFSET 0) d
LEFT JOIN LATERAL (
    SELECT u.records, u.packed, u.unpacked_bytes, place.n - u.position AS place
    FROM waybill.sys_chunk c
    CROSS JOIN LATERAL (SELECT coalesce(array_position(c.item_nos, d.item_no), d.item_no - c.first_item + 1) AS n) place
    JOIN waybill.sys_undo u ON (u.task_id, u.chunk_no) = (c.task_id, c.chunk_no) AND u.position <= place.n
    WHERE (c.task_id, c.chunk_no) = (d.task_id, d.chunk_no)
    ORDER BY u.position DESC
    LIMIT 1) undo ON true
WHERE (d.status = 'failed' OR d.outcome IS NOT NULL)
  AND CASE WHEN $3 THEN ARRAY[lower(d.idempotency_key), lower(d.result_id)] ELSE ARRAY[d.idempotency_key, d.result_id] END
      && wanted.keys
