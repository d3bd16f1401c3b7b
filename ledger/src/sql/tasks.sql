SELECT to_jsonb(t) - 'plan' - 'template' || waybill.relatives(t) || jsonb_build_object('waiting', CASE
    WHEN t.finished_at IS NULL AND t.hold IS NULL AND NOT EXISTS (
        SELECT FROM waybill.sys_worker w
        WHERE w.deployment = t.deployment AND w.seen_until > now() AND 
          (t.is_job OR t.processor = '' OR t.processor = ANY (w.processors)))
    THEN format('waiting for a worker of the deployment %s that runs %s', t.deployment, t.kind)
    ELSE t.waiting END)
FROM waybill.sys_task t
WHERE CASE WHEN $9 THEN t.scope = $2::jsonb ELSE $2::jsonb = '{}' OR t.scope <@ $2::jsonb END
  AND t.id BETWEEN $3 AND $4
  AND ($5::bigint IS NULL OR t.job_id = $5)
  AND ($6::boolean IS NULL OR t.is_job = $6)
  AND (cardinality($7::text[]) = 0 OR t.kind = ANY ($7))
  AND ($10::boolean IS NULL OR (t.input_mode <> 'none') = $10)
  AND ($11::boolean IS NULL OR (t.superseded_by IS NOT NULL AND t.succeeded = 0) = $11)
  AND (NOT $16 OR (t.superseded_by IS NULL AND t.job_id IS NULL))
  -- An import whose last rows have all failed has failed only in part.
  AND (cardinality($12::text[]) = 0 OR CASE
      WHEN $16 AND t.status = 'failed' AND t.link <> 'undo' AND (waybill.relatives(t) #> '{earlier, succeeded}') > '0'
      THEN 'partial_failed' ELSE t.status END = ANY ($12))
  AND ($13::text IS NULL OR t.source_name ~ $13 OR t.result_name ~ $13 OR t.kind = ANY ($17) OR t.id = ANY ($18))
  AND ($14::timestamptz IS NULL OR t.created_at >= $14)
  AND ($15::timestamptz IS NULL OR t.created_at < $15)
