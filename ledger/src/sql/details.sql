SELECT to_json(page) FROM (
    SELECT * FROM waybill.sys_chunk_detail
    WHERE task_id = $1 AND chunk_no = ANY ($2)
      AND ($3::text IS NULL OR stage = $3)
      AND ($4::text IS NULL OR status = $4)
      AND ($4 IS DISTINCT FROM 'failed' OR among_failures)
      AND ($7::text IS NULL OR source_location = $7) AND (NOT $8 OR outcome = 'filtered')
    ORDER BY item_no, stage DESC
    OFFSET $5 LIMIT $6
) page
