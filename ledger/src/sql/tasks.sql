SELECT to_jsonb(t) - 'plan' - 'template' || jsonb_build_object('waiting', CASE
    WHEN t.finished_at IS NULL AND t.hold IS NULL AND NOT EXISTS (
        SELECT FROM waybill.sys_worker w
        WHERE w.deployment = t.deployment AND w.seen_until > now() AND (t.is_job OR t.processor = ANY (w.processors)))
    THEN format('waiting for a worker of the deployment %s that runs %s', t.deployment, t.kind)
    ELSE t.waiting END,
    'undo_id', (SELECT max(u.id) FROM waybill.sys_task u WHERE u.parent_id = t.id AND u.link = 'undo'),
    'earlier_undo', CASE WHEN t.link = 'retry' THEN waybill.earlier_undo(t.id) END,
    'undone', CASE WHEN t.options -> 'undoable' = 'true' AND t.finished_at IS NOT NULL THEN waybill.undone(t.id) ELSE 0 END)
FROM waybill.sys_task t
WHERE CASE WHEN $9 THEN t.scope = $2::jsonb ELSE $2::jsonb = '{}' OR t.scope <@ $2::jsonb END
  AND t.id BETWEEN $3 AND $4
  AND ($5::bigint IS NULL OR t.job_id = $5)
  AND ($6::boolean IS NULL OR t.is_job = $6)
  AND (cardinality($7::text[]) = 0 OR t.kind = ANY ($7))
  AND ($10::boolean IS NULL OR (t.input_mode <> 'none') = $10)
  AND ($11::boolean IS NULL OR (t.superseded_by IS NOT NULL AND t.succeeded = 0) = $11)
  AND (cardinality($12::text[]) = 0 OR t.status = ANY ($12))
  AND ($13::text IS NULL OR strpos(lower(t.source_name), lower($13)) > 0)
  AND ($14::timestamptz IS NULL OR t.created_at >= $14)
  AND ($15::timestamptz IS NULL OR t.created_at < $15)
