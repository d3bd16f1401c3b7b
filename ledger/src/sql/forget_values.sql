WITH task AS (
    UPDATE waybill.sys_task t
    SET values_gone = true,
        preview = preview || '{"changes": []}',
        error_data = CASE WHEN error_data ? 'questions' THEN error_data - 'questions' ELSE error_data END,
        failure_groups = to_jsonb(ARRAY(
            SELECT g || jsonb_build_object('value', NULL, 'message', waybill.without_values(g ->> 'message'))
            FROM jsonb_array_elements(failure_groups) g))
    WHERE id IN (SELECT id FROM waybill.sys_task
                 WHERE input_gone AND NOT values_gone AND input_mode IN ('file', 'receipts') AND deployment = $1
                 LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING id
), chunks AS (
    UPDATE waybill.sys_chunk c
    SET displays = NULL,
        messages = (SELECT array_agg(waybill.without_values(message) ORDER BY place)
                    FROM unnest(c.messages) WITH ORDINALITY m (message, place))
    FROM task WHERE c.task_id = task.id AND (c.displays IS NOT NULL OR c.messages IS NOT NULL)
), outcomes AS (
    UPDATE waybill.sys_outcome o SET message = waybill.without_values(message)
    FROM task WHERE o.task_id = task.id AND o.message IS NOT NULL
)
SELECT FROM task
