-- The counts only grow, so a slow caller with an older snapshot changes nothing.
UPDATE waybill.sys_task t
SET inserted = l.inserted, updated = l.updated, unchanged = l.unchanged, filtered = l.filtered, deleted = l.deleted,
    succeeded = l.succeeded, failed = t.rejected + l.failed,
    waiting = CASE WHEN t.rest_until > now() THEN t.waiting END
FROM (
    SELECT sum(inserted) AS inserted, sum(updated) AS updated, sum(unchanged) AS unchanged, sum(filtered) AS filtered,
           sum(deleted) AS deleted, sum(inserted + updated + unchanged + filtered + deleted) AS succeeded,
           sum(process_skips + write_skips) AS failed
    FROM waybill.sys_lane
    -- An atomic task that is restarted decides again, and its earlier failures no longer count.
    WHERE task_id = $1 AND execution >= (SELECT coalesce(decided_in, 0) FROM waybill.sys_task WHERE id = $1)
) l
WHERE t.id = $1 AND t.execution = $2 AND t.finished_at IS NULL AND t.processed < t.rejected + l.succeeded + l.failed
