-- The counts only grow, so a slow caller with an older snapshot changes nothing.
UPDATE waybill.sys_task t
SET inserted = l.inserted, updated = l.updated, unchanged = l.unchanged, filtered = l.filtered,
    succeeded = l.inserted + l.updated + l.unchanged + l.filtered,
    failed = t.rejected + l.failed,
    waiting = CASE WHEN t.rest_until > now() THEN t.waiting END
FROM (
    SELECT sum(inserted) AS inserted, sum(updated) AS updated, sum(unchanged) AS unchanged, sum(filtered) AS filtered,
           sum(process_skips + write_skips) AS failed
    FROM waybill.sys_lane WHERE task_id = $1
) l
WHERE t.id = $1 AND t.execution = $2 AND t.finished_at IS NULL
  AND t.processed < t.rejected + l.inserted + l.updated + l.unchanged + l.filtered + l.failed
