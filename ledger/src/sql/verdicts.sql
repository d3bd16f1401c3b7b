SELECT to_json(d) FROM waybill.sys_chunk_detail d
WHERE task_id = $1 AND chunk_no >= $2 AND chunk_no < $3
  AND ($4 OR among_failures)
  AND (status = 'failed' OR ($4 AND (stage = 'processing' OR NOT $5)))
ORDER BY item_no
