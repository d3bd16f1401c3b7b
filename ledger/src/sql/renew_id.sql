-- Of two processes that get here at once, the second finds the place up to date, and changes nothing.
WITH old AS (
    SELECT id FROM waybill.sys_ledger
), new AS (
    UPDATE waybill.sys_ledger l
    SET id = DEFAULT, place = waybill.place(),
        earlier_ids = earlier_ids || jsonb_build_array(
            jsonb_build_array(l.id, (SELECT coalesce(max(id), 0) FROM waybill.sys_task)))
    WHERE place <> waybill.place()
    RETURNING id
), workers AS (
    DELETE FROM waybill.sys_worker USING new
)
-- A reconciler starts the workflows that these names lack.
UPDATE waybill.sys_task t
SET workflow_id = replace(workflow_id, format('.%s.', old.id), format('.%s.', new.id)), checked_at = NULL
FROM old, new
WHERE t.status NOT IN ('succeeded', 'partial_failed')
