WITH chunks AS (DELETE FROM waybill.sys_chunk WHERE task_id = $1),
     states AS (DELETE FROM waybill.sys_chunk_state WHERE task_id = $1),
     outcomes AS (DELETE FROM waybill.sys_outcome WHERE task_id = $1),
     segments AS (DELETE FROM waybill.sys_segment WHERE task_id = $1)
UPDATE waybill.sys_task t
SET phase = CASE phase WHEN 'uploading' THEN phase ELSE 'validating' END,
    decided_at = NULL, selected_count = NULL, progress_total = NULL,
    total = NULL, chunk_count = 0, rejected = 0, failed = 0, progress = 0, stall_mark = 0,
    plan = NULL, ranked = false, preview = NULL, failure_groups = '[]', confirmed_at = NULL,
    warnings = '{}', notices = '[]', known_loads = NULL
WHERE id = $1
