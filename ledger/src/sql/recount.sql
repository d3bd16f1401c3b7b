-- From the marks, which are the details themselves, and not from any counter.
SELECT jsonb_build_object(
    'items', coalesce(sum(chunks * length(marks)), 0),
    'pending', coalesce(sum(chunks * (length(marks) - length(replace(marks, '.', '')))), 0),
    'failed', coalesce(sum(chunks * (length(marks) - length(replace(replace(marks, 'x', ''), 'e', '')))), 0),
    'inserted', coalesce(sum(chunks * (length(marks) - length(replace(marks, 'i', '')))), 0),
    'updated', coalesce(sum(chunks * (length(marks) - length(replace(marks, 'u', '')))), 0),
    'unchanged', coalesce(sum(chunks * (length(marks) - length(replace(marks, 'n', '')))), 0),
    'deleted', coalesce(sum(chunks * (length(marks) - length(replace(marks, 'd', '')))), 0),
    'filtered', coalesce(sum(chunks * (length(marks) - length(replace(marks, 'f', '')))), 0))
FROM (
    -- Most chunks read the same, so each pattern is counted once.
    SELECT lower(marks) AS marks, count(*) AS chunks FROM waybill.sys_chunk_state s WHERE task_id = $1 GROUP BY s.marks
) patterns
