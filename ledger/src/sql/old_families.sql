-- A family is a task with its steps, retries and undos, and theirs. All have one owner and one scope.
WITH RECURSIVE family AS (
    SELECT id AS head, id, finished_at
    FROM waybill.sys_task t
    WHERE deployment = $1 AND finished_at <= now() - $2 * interval '1 second'
      AND ($3::text IS NULL OR created_by = $3) AND scope @> $4::jsonb
      AND NOT EXISTS (SELECT FROM waybill.sys_task WHERE id = coalesce(t.job_id, t.parent_id) AND deployment = $1)
    UNION ALL
    SELECT f.head, t.id, t.finished_at
    FROM family f
    JOIN waybill.sys_task t ON coalesce(t.job_id, t.parent_id) = f.id AND t.deployment = $1
)
SELECT array_agg(id)
FROM family
GROUP BY head
HAVING bool_and(coalesce(finished_at <= now() - $2 * interval '1 second', false))
ORDER BY head DESC
