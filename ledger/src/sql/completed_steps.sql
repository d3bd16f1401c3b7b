-- A step that failed may have been completed by a retry.
WITH RECURSIVE try AS (
    SELECT id AS first, step, status, superseded_by FROM waybill.sys_task s
    WHERE job_id = $1
      AND NOT EXISTS (SELECT FROM waybill.parts(s.id) p JOIN waybill.sys_task u ON u.parent_id = p.id AND u.link = 'undo')
    UNION ALL
    SELECT try.first, try.step, t.status, t.superseded_by
    FROM try JOIN waybill.sys_task t ON t.id = try.superseded_by
    WHERE try.status IN ('failed', 'cancelled')
)
SELECT step FROM try WHERE status IN ('succeeded', 'partial_failed') GROUP BY step ORDER BY min(first)
