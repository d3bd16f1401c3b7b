UPDATE waybill.sys_task t
SET total = s.items, phase = 'deciding', lanes = $3, warnings = t.warnings || $4::text[], waiting = NULL,
    notices = t.notices || $6::jsonb, failure_groups = $7, header_set = $9, input_part = $12, known_loads = $13,
    preview = CASE WHEN t.options -> 'confirm' = 'true' AND NOT $15 THEN jsonb_build_object(
        'insert', s.passed - s.would_update - s.would_keep - s.would_delete, 'update', s.would_update,
        'unchanged', s.would_keep - $14, 'filter', $14::bigint, 'delete', s.would_delete, 'create', $8::bigint,
        'missing', $10::bigint, 'missing_keys', $11::text[], 'fail', s.items - s.passed, 'changes', $5::jsonb,
        'children', $16::jsonb) END
FROM (
    SELECT coalesce(sum(items), 0) AS items, coalesce(sum(passed), 0) AS passed,
           coalesce(sum(would_update), 0) AS would_update, coalesce(sum(would_keep), 0) AS would_keep,
           coalesce(sum(would_delete), 0) AS would_delete
    FROM waybill.sys_chunk_state WHERE task_id = $1
) s
WHERE t.id = $1 AND t.chunk_count = $2 AND t.total IS NULL
