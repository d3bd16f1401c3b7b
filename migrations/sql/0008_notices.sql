-- Warnings and errors with their codes, and failures by cause.
ALTER TABLE waybill.sys_task
    ADD notices        jsonb NOT NULL DEFAULT '[]',
    ADD error          jsonb,
    ADD failure_groups jsonb NOT NULL DEFAULT '[]';

CREATE FUNCTION waybill.notice(code text, message text) RETURNS jsonb
LANGUAGE sql STABLE RETURN jsonb_build_object('code', code, 'message', message, 'advice', NULL, 'option', NULL);

CREATE FUNCTION waybill.messages(notices jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE RETURN ARRAY(SELECT jsonb_array_elements(notices) ->> 'message');

UPDATE waybill.sys_task
SET notices = to_jsonb(ARRAY(SELECT waybill.notice('other', warning) FROM unnest(warnings) warning)),
    error = CASE WHEN error_message IS NOT NULL THEN waybill.notice(coalesce(error_data ->> 'code', 'other'), error_message) END
WHERE warnings <> '{}' OR error_message IS NOT NULL;

-- The warning for a task whose file another has loaded into the same target, or is loading. `words` are the formats
-- for these two cases and for the other task, as this file must hold only what every encoding has.
CREATE FUNCTION waybill.earlier_imports(new waybill.sys_task, words text[]) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT to_jsonb(ARRAY(
        SELECT waybill.notice('same_file', format(
            words[CASE WHEN e.inserted + e.updated + e.deleted > 0 THEN 1 ELSE 2 END] || CASE WHEN e.created_by = new.created_by THEN words[3] ELSE '' END,
            new.target, to_char(e.created_at, 'YYYY-MM-DD'), e.id))
        FROM waybill.sys_task e
        WHERE e.input_fingerprint = new.input_fingerprint AND e.target = new.target AND e.scope = new.scope
          AND new.link IS NULL AND e.id IS DISTINCT FROM new.id
          AND CASE WHEN e.finished_at IS NULL THEN e.confirmed_at IS NOT NULL OR e.options -> 'confirm' IS DISTINCT FROM 'true'
                   ELSE e.inserted + e.updated + e.deleted > (
                       WITH RECURSIVE undo AS (
                           SELECT id, succeeded FROM waybill.sys_task WHERE parent_id = e.id AND link = 'undo'
                           UNION ALL
                           SELECT t.id, t.succeeded FROM undo JOIN waybill.sys_task t ON t.parent_id = undo.id)
                       SELECT coalesce(sum(succeeded), 0) FROM undo) END
        ORDER BY e.id DESC
        LIMIT 1))
$$;
