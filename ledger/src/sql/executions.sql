SELECT (array_agg(to_jsonb(e)))[1] || jsonb_build_object(
    'status', coalesce(e.status, t.status),
    'context', coalesce(CASE WHEN e.execution = t.execution THEN waybill.context($1) ELSE e.context END, '{}'),
    'updated_at', greatest(e.updated_at, max(l.updated_at)),
    'written', coalesce(sum(l.inserted + l.updated + l.unchanged + l.deleted), 0),
    'filtered', coalesce(sum(l.filtered), 0),
    'commits', coalesce(sum(l.commits), 0),
    'rollbacks', coalesce(sum(l.rollbacks), 0),
    'process_skips', coalesce(sum(l.process_skips), 0),
    'write_skips', coalesce(sum(l.write_skips), 0))
FROM waybill.sys_execution e
JOIN waybill.sys_task t ON t.id = e.task_id
LEFT JOIN waybill.sys_lane l ON (l.task_id, l.execution) = (e.task_id, e.execution)
WHERE e.task_id = $1
GROUP BY e.task_id, e.execution, t.status, t.execution
ORDER BY e.execution
