-- The same for a location or an outcome, which the chunks' counts do not tell. Only chunks that have it are opened.
SELECT array_agg(chunk_no), array_agg(details) FROM (
    SELECT chunk_no, count(*)::integer AS details FROM waybill.sys_chunk_detail
    WHERE task_id = $1
      AND chunk_no = ANY (ARRAY(
          SELECT chunk_no FROM waybill.sys_chunk WHERE task_id = $1 AND $4::text = ANY (locations)
          UNION
          SELECT chunk_no FROM waybill.sys_chunk_state WHERE task_id = $1 AND strpos(lower(marks), 'f') > 0 AND $5))
      AND ($2::text IS NULL OR stage = $2) AND ($3::text IS NULL OR status = $3)
      AND ($4 IS NULL OR source_location = $4) AND (NOT $5 OR outcome = 'filtered')
    GROUP BY chunk_no
) weighed
