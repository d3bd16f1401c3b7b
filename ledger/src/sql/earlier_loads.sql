SELECT to_jsonb(load) FROM (
    SELECT e.id, e.created_by = t.created_by AS is_own, to_char(e.created_at, 'YYYY-MM-DD') AS day,
           e.input_fingerprint = t.input_fingerprint AS is_same_file, e.finished_at IS NULL AS is_running
    FROM jsonb_populate_record(NULL::waybill.sys_task, $1) t, waybill.earlier_loads(t) e
) load
