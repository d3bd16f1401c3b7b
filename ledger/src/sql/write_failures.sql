-- The failures of the write, by their first problem. The message is that of each group's first item.
SELECT to_jsonb(ARRAY(
    SELECT jsonb_build_object(
        'stage', 'processing', 'code', g.code, 'field', g.field, 'count', g.count, 'message', left(o.message, 300),
        'item_no', coalesce(c.item_nos[o.position], c.first_item + o.position - 1))
    FROM (
        SELECT problems -> 0 ->> 'code' AS code, problems -> 0 ->> 'field' AS field, count(*), min(ARRAY[chunk_no, position]) AS first
        FROM waybill.sys_outcome WHERE task_id = $1 AND message IS NOT NULL
        GROUP BY 1, 2 ORDER BY count DESC, first LIMIT $2
    ) g,
    LATERAL (SELECT * FROM waybill.sys_outcome WHERE (task_id, chunk_no, position) = ($1, g.first[1], g.first[2]) OFFSET 0) o,
    LATERAL (SELECT * FROM waybill.sys_chunk WHERE (task_id, chunk_no) = ($1, o.chunk_no) OFFSET 0) c))
