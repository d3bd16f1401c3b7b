WITH due AS (
    SELECT id, checked_at IS NULL AS unstarted
    FROM waybill.sys_task
    WHERE deployment = $1 AND finished_at IS NULL
      AND (checked_at IS NULL OR checked_at < now() - CASE WHEN wake THEN interval '1 second' ELSE '5 seconds' END)
    ORDER BY checked_at NULLS FIRST
    LIMIT 50
    FOR NO KEY UPDATE SKIP LOCKED
), claimed AS (
    UPDATE waybill.sys_task t SET checked_at = now() FROM due WHERE t.id = due.id
    RETURNING t.*, due.unstarted, now() AS now, getdatabaseencoding() NOT IN ('UTF8', 'SQL_ASCII') AS is_escaped
)
SELECT to_json(claimed) FROM claimed
