ALTER TABLE waybill.sys_task
    -- Whether a retry takes every row of its file, as no task before it has written any.
    ADD starts_over boolean NOT NULL DEFAULT false,
    -- A digest of its file's headers, under which its mapping is offered again.
    ADD header_set  text;

CREATE INDEX sys_task_by_header_set ON waybill.sys_task (created_by, header_set, id) WHERE params ? 'headers';

-- All that a retry and those before it have changed in their file: JSON in UTF-8, whatever the database's encoding.
CREATE TABLE waybill.sys_edit (
    task_id bigint PRIMARY KEY REFERENCES waybill.sys_task ON DELETE CASCADE,
    edits   bytea NOT NULL
);

-- How many of a task's writes its undos, and their retries, have taken back.
CREATE FUNCTION waybill.undone(task bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        WITH RECURSIVE undo AS (
            SELECT id, succeeded FROM waybill.sys_task WHERE parent_id = task AND link = 'undo'
            UNION ALL
            SELECT t.id, t.succeeded FROM undo JOIN waybill.sys_task t ON t.parent_id = undo.id)
        SELECT coalesce(sum(succeeded), 0) FROM undo);
END $$;

-- The latest undo of the tasks whose work a retry goes on with.
CREATE FUNCTION waybill.earlier_undo(retry bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        WITH RECURSIVE earlier AS (
            SELECT parent_id AS id FROM waybill.sys_task WHERE id = retry
            UNION ALL
            SELECT t.parent_id FROM earlier JOIN waybill.sys_task t ON t.id = earlier.id AND t.link = 'retry')
        SELECT max(u.id) FROM earlier JOIN waybill.sys_task u ON u.parent_id = earlier.id AND u.link = 'undo');
END $$;
