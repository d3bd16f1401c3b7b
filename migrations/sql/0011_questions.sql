-- What tells a repeated load from a new one, and what a job's steps came to.
ALTER TABLE waybill.sys_task
    ADD input_part  text,
    ADD known_loads bigint[],
    ADD steps       jsonb NOT NULL DEFAULT '[]';

-- After a pause, the rows that a precheck found unchanged are compared again.
ALTER TABLE waybill.sys_task ADD was_paused boolean NOT NULL DEFAULT false;

DROP INDEX waybill.sys_task_by_fingerprint;
CREATE INDEX sys_task_by_fingerprint ON waybill.sys_task (input_fingerprint) WHERE input_mode = 'file';
CREATE INDEX sys_task_in_part ON waybill.sys_task (source_name, created_at)
    WHERE input_mode = 'file' AND status IN ('partial_failed', 'failed', 'cancelled');

DROP FUNCTION waybill.earlier_imports;
DROP FUNCTION waybill.messages;
DROP FUNCTION waybill.notice;

-- The tasks of other chains whose rows stand in this one's target, or are being written there: those of the same bytes,
-- and those whose file had the same name and has lately loaded in part. A task of an older release names no part.
CREATE FUNCTION waybill.earlier_loads(task waybill.sys_task) RETURNS SETOF waybill.sys_task
LANGUAGE sql STABLE AS $$
    SELECT * FROM waybill.sys_task e
    WHERE e.input_mode = 'file' AND NOT e.is_job AND e.decided_at IS NOT NULL
      AND (e.input_fingerprint = task.input_fingerprint
           OR (e.source_name = task.source_name AND e.created_at > now() - interval '7 days'
               AND e.status IN ('partial_failed', 'failed', 'cancelled')))
      AND e.target IS NOT DISTINCT FROM task.target AND (e.target IS NOT NULL OR e.kind = task.kind)
      AND e.scope = task.scope AND (e.input_part IS NULL OR e.input_part = task.input_part)
      AND coalesce(e.origin_id, e.id) <> coalesce(task.origin_id, task.id)
      AND (e.finished_at IS NULL
           OR e.inserted + CASE WHEN e.target IS NULL THEN 0 ELSE e.updated + e.deleted END > waybill.undone(e.id))
    ORDER BY e.id DESC
$$;

-- Where the ledger lives. A dump that is restored, or a database that is made from this one, is in another place.
CREATE FUNCTION waybill.place() RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    own oid := (SELECT oid FROM pg_database WHERE datname = current_database());
BEGIN
    RETURN format('%s/%s', (pg_control_system()).system_identifier, own);
EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR undefined_function THEN
    RETURN format('/%s', own);
END $$;

ALTER TABLE waybill.sys_ledger ADD place text NOT NULL DEFAULT '', ADD earlier_ids jsonb NOT NULL DEFAULT '[]';
UPDATE waybill.sys_ledger SET place = waybill.place();

-- Whether retention has taken the rows' values out of the task's receipts.
ALTER TABLE waybill.sys_task ADD values_gone boolean NOT NULL DEFAULT false;
CREATE INDEX sys_task_with_values ON waybill.sys_task (id)
    WHERE input_gone AND NOT values_gone AND input_mode IN ('file', 'receipts');

-- A message without the value that it quotes. With more quotes than one pair, nobody can say where a value ends.
CREATE FUNCTION waybill.without_values(message text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN regexp_replace(message, CASE WHEN message ~ '^[^"]*"[^"]*"[^"]*$' THEN '".*"' ELSE '".*' END, '"..."');

-- When the task's precheck began, since when no other sync of its table may have written.
ALTER TABLE waybill.sys_task ADD precheck_began_at timestamptz;
CREATE INDEX sys_task_syncs ON waybill.sys_task (target, finished_at) WHERE mode = 'sync';

-- A value as Waybill keeps it, whichever styles the statement around it runs under.
CREATE FUNCTION waybill.printed(value anyelement) RETURNS text
LANGUAGE plpgsql STABLE SET DateStyle = ISO SET IntervalStyle = postgres SET bytea_output = hex AS $$
BEGIN
    RETURN CASE WHEN num_nulls(value) = 0 THEN format('%s', value) END;
END $$;

-- What an owner has changed on the page and not yet sent. `file_id` is the first task that read the file. Texts are in
-- UTF-8, whatever the database's encoding. A row that is left out has an empty header, and the reading options are item 0.
CREATE TABLE waybill.sys_kept_edit (
    file_id bigint NOT NULL REFERENCES waybill.sys_task ON DELETE CASCADE,
    item_no bigint NOT NULL,
    header  bytea NOT NULL,
    value   bytea,
    version bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (file_id, item_no, header)
);

-- An undo that is a job has steps, and those are counted.
CREATE OR REPLACE FUNCTION waybill.undone(task bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        WITH RECURSIVE undo AS (
            SELECT id, succeeded FROM waybill.sys_task WHERE parent_id = task AND link = 'undo' AND NOT is_job
            UNION ALL
            SELECT t.id, t.succeeded FROM undo JOIN waybill.sys_task t ON t.parent_id = undo.id)
        SELECT coalesce(sum(succeeded), 0) FROM undo);
END $$;

-- The latest undo of the tasks and the job whose work a task goes on with.
CREATE OR REPLACE FUNCTION waybill.earlier_undo(retry bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        WITH RECURSIVE earlier AS (
            SELECT retry AS id
            UNION
            SELECT before.id FROM earlier JOIN waybill.sys_task t USING (id),
                unnest(ARRAY[t.job_id, CASE WHEN t.link <> 'undo' THEN t.parent_id END]) before (id)
            WHERE before.id IS NOT NULL)
        SELECT max(coalesce(u.job_id, u.id))
        FROM earlier JOIN waybill.sys_task u ON u.parent_id = earlier.id AND u.link = 'undo' WHERE earlier.id <> retry);
END $$;

-- A task with its retries and corrections, and for a job its steps with theirs.
CREATE FUNCTION waybill.parts(task bigint) RETURNS SETOF waybill.sys_task
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE part AS (
        SELECT task AS id
        UNION
        SELECT next.id FROM part, LATERAL (
            SELECT id FROM waybill.sys_task WHERE parent_id = part.id AND link <> 'undo'
            UNION ALL
            SELECT id FROM waybill.sys_task WHERE job_id = part.id) next)
    SELECT t.* FROM part, LATERAL (SELECT * FROM waybill.sys_task WHERE id = part.id OFFSET 0) t
$$;

-- What a task's row does not say itself: its undos, the sums of the tasks before it, and what an undo of it would meet.
CREATE FUNCTION waybill.relatives(task waybill.sys_task) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    found jsonb := '{}';
BEGIN
    IF task.link <> 'undo' OR task.job_id IS NOT NULL THEN
        found := jsonb_build_object('earlier_undo', waybill.earlier_undo(task.id));
    END IF;
    IF task.link <> 'undo' AND task.parent_id IS NOT NULL THEN
        found := found || jsonb_build_object('earlier', (
            WITH RECURSIVE earlier AS (
                SELECT task.parent_id AS id
                UNION ALL
                SELECT t.parent_id FROM earlier JOIN waybill.sys_task t USING (id) WHERE t.link <> 'undo')
            SELECT jsonb_build_object(
                'first_id', min(id), 'succeeded', sum(succeeded), 'inserted', sum(inserted), 'updated', sum(updated),
                'unchanged', sum(unchanged), 'filtered', sum(filtered), 'deleted', sum(deleted),
                'undone', sum(waybill.undone(id) + (SELECT coalesce(sum(waybill.undone(s.id)), 0)
                                                    FROM waybill.sys_task s WHERE s.job_id = t.id)),
                'undo_id', found -> 'earlier_undo')
            FROM earlier JOIN waybill.sys_task t USING (id) HAVING count(*) > 0));
    END IF;
    IF task.finished_at IS NOT NULL AND (task.is_job OR task.options -> 'undoable' = 'true') THEN
        found := found || (
            SELECT jsonb_build_object(
                'undo_id', max(undo) FILTER (WHERE p.id = task.id),
                'undone', coalesce(sum(waybill.undone(p.id)) FILTER (WHERE p.id = task.id OR p.job_id = task.id), 0),
                'parts', jsonb_build_object(
                    'unfinished', max(p.id) FILTER (WHERE p.finished_at IS NULL),
                    'without_undo', max(p.id) FILTER (WHERE has_written AND NOT is_undoable),
                    'latest_undo', max(undo),
                    'await_undo', count(*) FILTER (WHERE has_written AND is_undoable AND undo IS NULL) > 0,
                    'have_expired', count(p.input_deleted_at) FILTER (WHERE has_written) > 0))
            FROM waybill.parts(task.id) p, LATERAL (
                SELECT p.target IS NOT NULL AND p.input_mode = 'file' AND p.inserted + p.updated + p.deleted > 0 AS has_written,
                       (p.options -> 'undoable' = 'true') IS TRUE AS is_undoable,
                       (SELECT max(coalesce(u.job_id, u.id)) FROM waybill.sys_task u
                        WHERE u.parent_id = p.id AND u.link = 'undo') AS undo) facts);
    END IF;
    RETURN found;
END $$;

-- What a JSON object has for the language of the task with these options.
CREATE FUNCTION waybill.in_language(translations jsonb, options jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT translations -> coalesce(options ->> 'language', 'en')
$$;

ALTER TABLE waybill.sys_segment RENAME sha256 TO digest;

-- The worker compresses the records of a row together. A row of an earlier release has them as an array.
ALTER TABLE waybill.sys_undo
    ALTER records DROP NOT NULL,
    ADD packed bytea,
    ADD unpacked_bytes integer,
    ALTER packed SET STORAGE EXTERNAL;

DROP FUNCTION waybill.settle;

-- The gate: replaces the marks of a batch's chunks if they are as the batch found them, or raises. It follows the
-- processor's writes in their transaction. Plans are cached while these tables are small, so scans are ruled out.
CREATE FUNCTION waybill.settle(
    task bigint, this_execution integer, this_lane integer, label text,
    counts integer[],  -- inserted, updated, unchanged, filtered, failed in a transform, failed in the write, deleted
    chunks integer[], befores text[], afters text[], keyed_types text[],
    -- A row of sys_outcome at each index. Types and ids are array literals.
    outcome_chunks integer[], outcome_positions integer[], failures text[], failure_problems jsonb[], types text[], ids text[],
    -- A row of sys_undo at each index.
    undo_chunks integer[], undo_positions integer[], undo bytea[], undo_bytes integer[],
    context jsonb
) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moved integer;
BEGIN
    IF current_setting('application_name') <> label THEN
        RAISE 'the fenced transaction has ended' USING ERRCODE = 'WB003';
    END IF;
    UPDATE waybill.sys_chunk_state s
    SET marks = c.after,
        pending = octet_length(c.after) - octet_length(replace(c.after, '.', '')),
        failed = octet_length(c.after) - octet_length(replace(c.after, 'e', '')),
        result_type = c.keyed_type
    -- Statistics know no new task, so a join by the key would walk all its chunks.
    FROM (SELECT c.*, (SELECT ctid FROM waybill.sys_chunk_state WHERE task_id = task AND chunk_no = c.chunk) AS place
          FROM unnest(chunks, befores, afters, keyed_types) c (chunk, before, after, keyed_type) OFFSET 0) c
    WHERE s.ctid = c.place AND s.marks = c.before;
    GET DIAGNOSTICS moved = ROW_COUNT;
    IF moved <> cardinality(chunks) THEN
        RAISE 'these items are no longer pending' USING ERRCODE = 'WB002';
    END IF;
    UPDATE waybill.sys_lane
    SET inserted = inserted + counts[1], updated = updated + counts[2], unchanged = unchanged + counts[3],
        filtered = filtered + counts[4], process_skips = process_skips + counts[5], write_skips = write_skips + counts[6],
        deleted = deleted + counts[7], updated_at = now(),
        commits = commits + (counts[1] + counts[2] + counts[3] + counts[4] + counts[7] > 0)::integer
    WHERE task_id = task AND execution = this_execution AND lane = this_lane;
    IF cardinality(outcome_chunks) > 0 THEN
        INSERT INTO waybill.sys_outcome
        SELECT task, o.chunk, o.first, o.failure, o.problems, o.types::text[], o.ids::text[]
        FROM unnest(outcome_chunks, outcome_positions, failures, failure_problems, types, ids)
            o (chunk, first, failure, problems, types, ids);
    END IF;
    IF cardinality(undo_chunks) > 0 THEN
        INSERT INTO waybill.sys_undo (task_id, chunk_no, position, packed, unpacked_bytes)
        SELECT task, * FROM unnest(undo_chunks, undo_positions, undo, undo_bytes);
    END IF;
    IF context IS NOT NULL THEN
        INSERT INTO waybill.sys_context VALUES (task, context) ON CONFLICT (task_id) DO UPDATE SET data = excluded.data;
    END IF;
END $$;

-- For an item of several rows: the literal of an array with the first and the last of each run of them.
ALTER TABLE waybill.sys_chunk ADD item_rows text[];

-- Keys are kept as the literal of their array, with each in quotes, since few are ever read and parsing them is half
-- of what a precheck costs the database. A row of an earlier release has the array.
ALTER TABLE waybill.sys_chunk ALTER keys DROP NOT NULL, ADD keys_literal text;

-- No plan depends on what these arrays hold, and ANALYZE would count their elements after each large task.
ALTER TABLE waybill.sys_chunk
    ALTER keys SET STATISTICS 0, ALTER item_nos SET STATISTICS 0, ALTER names SET STATISTICS 0,
    ALTER locations SET STATISTICS 0, ALTER displays SET STATISTICS 0, ALTER messages SET STATISTICS 0,
    ALTER problems SET STATISTICS 0, ALTER item_rows SET STATISTICS 0, ALTER keys_literal SET STATISTICS 0;
ALTER TABLE waybill.sys_outcome ALTER result_ids SET STATISTICS 0;

CREATE VIEW waybill.sys_chunk_arrays AS
SELECT task_id, first_item, chunk_no, coalesce(keys, keys_literal::text[]) AS keys, item_nos, names, locations, displays,
       messages, problems, item_rows
FROM waybill.sys_chunk;

CREATE OR REPLACE VIEW waybill.sys_chunk_detail AS
SELECT s.task_id, s.chunk_no, 'validating' AS stage,
       coalesce(c.item_nos[m.n], c.first_item + m.n - 1) AS item_no,
       coalesce(c.names[m.n], c.keys[m.n]) AS item_name,
       CASE m.mark WHEN 'x' THEN 'failed' ELSE 'succeeded' END AS status,
       NULL::text AS outcome,
       coalesce(c.locations[m.n], 'row ' || coalesce(c.item_nos[m.n], c.first_item + m.n - 1)) AS source_location,
       c.keys[m.n] AS idempotency_key,
       c.messages[m.n] AS message,
       c.displays[m.n] AS display_data,
       NULL::text AS result_type,
       NULL::text AS result_id,
       coalesce(c.problems[m.n], '[]') AS problems,
       s.passed < s.items AS among_failures,
       c.item_rows[m.n]::bigint[] AS rows
FROM waybill.sys_chunk_state s
CROSS JOIN LATERAL (
    SELECT * FROM waybill.sys_chunk_arrays WHERE task_id = s.task_id AND chunk_no = s.chunk_no OFFSET 0) c
CROSS JOIN LATERAL string_to_table(s.marks, NULL) WITH ORDINALITY AS m (mark, n)
UNION ALL
SELECT s.task_id, s.chunk_no, 'processing',
       coalesce(c.item_nos[m.n], c.first_item + m.n - 1),
       coalesce(c.names[m.n], c.keys[m.n]),
       CASE m.mark WHEN '.' THEN 'pending' WHEN 'e' THEN 'failed' ELSE 'succeeded' END,
       CASE lower(m.mark) WHEN 'i' THEN 'inserted' WHEN 'u' THEN 'updated' WHEN 'd' THEN 'deleted'
                          WHEN 'n' THEN 'unchanged' WHEN 'f' THEN 'filtered' END,
       coalesce(c.locations[m.n], 'row ' || coalesce(c.item_nos[m.n], c.first_item + m.n - 1)),
       c.keys[m.n],
       o.message,
       c.displays[m.n],
       CASE WHEN m.mark IN ('I', 'U', 'N', 'F', 'D') THEN s.result_type
            WHEN o.result_id IS NOT NULL THEN o.result_type END,
       CASE WHEN m.mark IN ('I', 'U', 'N', 'F', 'D') THEN c.keys[m.n] ELSE o.result_id END,
       coalesce(o.problems, '[]'),
       s.failed > 0,
       c.item_rows[m.n]::bigint[]
FROM waybill.sys_chunk_state s
CROSS JOIN LATERAL (
    SELECT * FROM waybill.sys_chunk_arrays WHERE task_id = s.task_id AND chunk_no = s.chunk_no OFFSET 0) c
JOIN waybill.sys_task t ON t.id = s.task_id AND t.decided_at IS NOT NULL
CROSS JOIN LATERAL string_to_table(s.marks, NULL) WITH ORDINALITY AS m (mark, n)
LEFT JOIN LATERAL (
    SELECT CASE WHEN o.position = m.n THEN o.message END AS message,
           CASE WHEN o.position = m.n THEN o.problems END AS problems,
           coalesce(o.result_types[m.n - o.position + 1], o.result_types[1]) AS result_type,
           o.result_ids[m.n - o.position + 1] AS result_id
    FROM waybill.sys_outcome o
    WHERE m.mark IN ('e', 'i', 'u', 'n', 'f', 'd')
      AND o.task_id = s.task_id AND o.chunk_no = s.chunk_no AND o.position <= m.n
    ORDER BY o.position DESC
    LIMIT 1
) o ON true
WHERE m.mark <> 'x';

-- The kinds and jobs that each deployment has announced, so that SQL can submit them.
CREATE TABLE waybill.sys_kind (
    name         text NOT NULL,
    deployment   text NOT NULL,
    is_job       boolean NOT NULL,
    needs_input  boolean NOT NULL,
    task_limit   bigint NOT NULL,
    announced_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (name, deployment)
);

-- The task lacks its kind's settings until a worker has checked it. Whoever may call this may name any owner and scope.
CREATE FUNCTION waybill.submit(
    kind text, params jsonb DEFAULT '{}', owner text DEFAULT session_user, scope jsonb DEFAULT '{}',
    deployment text DEFAULT NULL
) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    known waybill.sys_kind;
    task bigint;
BEGIN
    -- Those of one machine come and go with their home folders, so the latest stands for them all.
    IF 1 < (SELECT count(DISTINCT CASE WHEN k.deployment NOT LIKE 'local-%' THEN k.deployment END)
            FROM waybill.sys_kind k WHERE k.name = lower(submit.kind) AND submit.deployment IS NULL) THEN
        RAISE 'several deployments have the kind %', kind
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Name one with the argument "deployment".';
    END IF;
    SELECT * INTO known FROM waybill.sys_kind k
    WHERE k.name = lower(submit.kind) AND k.deployment = coalesce(submit.deployment, k.deployment)
    ORDER BY k.deployment LIKE 'local-%', k.announced_at DESC LIMIT 1;
    params := coalesce(params, '{}');
    IF known IS NULL THEN
        RAISE 'there is no kind or job %', kind USING ERRCODE = 'invalid_parameter_value',
            HINT = 'Run "waybill migrate", or start a worker, with a waybill.toml that has it.';
    ELSIF known.needs_input THEN
        RAISE '% needs a file or a reference, which SQL cannot give', kind USING ERRCODE = 'invalid_parameter_value',
            HINT = 'A job can read a file whose path is one of its parameters.';
    ELSIF jsonb_typeof(params) <> 'object' OR octet_length(params::text) > 65536 THEN
        RAISE 'the parameters must be a JSON object of at most 64 KiB' USING ERRCODE = 'invalid_parameter_value';
    ELSIF coalesce(length(owner), 0) NOT BETWEEN 1 AND 255 THEN
        RAISE 'the owner must have 1 to 255 characters' USING ERRCODE = 'invalid_parameter_value';
    ELSIF jsonb_typeof(scope) IS DISTINCT FROM 'object'
          OR jsonb_path_exists(scope, 'strict $.* ? (@.type() != "string" && @.type() != "number")') THEN
        RAISE 'the scope must be a JSON object of strings or numbers' USING ERRCODE = 'invalid_parameter_value';
    END IF;

    INSERT INTO waybill.sys_owner VALUES (owner) ON CONFLICT (id) DO UPDATE SET id = excluded.id;
    IF known.task_limit <= (SELECT count(*) FROM waybill.sys_task t
                            WHERE t.created_by = owner AND t.finished_at IS NULL AND t.job_id IS NULL) THEN
        RAISE '% has % unfinished tasks, which is the limit', owner, known.task_limit
            USING ERRCODE = 'configuration_limit_exceeded';
    END IF;
    task := nextval('waybill.sys_task_id_seq');
    INSERT INTO waybill.sys_task (
        id, kind, processor, is_job, source_name, input_mode, created_by, scope, params, template, deployment, workflow_id)
    SELECT task, known.name, '', known.is_job, known.name, 'none', owner,
           (SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each_text(submit.scope)),
           submit.params, 'null', known.deployment,
           format('%s.%s.%s-%s.1', known.deployment, l.id, CASE WHEN known.is_job THEN 'job' ELSE 'task' END, task)
    FROM waybill.sys_ledger l;
    INSERT INTO waybill.sys_execution (task_id, execution) VALUES (task, 1);
    RETURN task;
END $$;
REVOKE ALL ON FUNCTION waybill.submit FROM PUBLIC;

-- A feed's name is its memory in the whole ledger. No purge touches these tables.
CREATE TABLE waybill.sys_feed (
    name           text PRIMARY KEY,
    -- Counts the changes to its files, so that a look which another has overtaken changes nothing.
    turn           bigint NOT NULL DEFAULT 0,
    looked_at      timestamptz,
    -- The times of `expect` are judged up to here. A file counts for the next one if it came from `due_from` on.
    checked_at     timestamptz NOT NULL DEFAULT now(),
    due_from       timestamptz NOT NULL DEFAULT now(),
    late_since     timestamptz,
    -- What kept the last look from its work, and from when that counts as an obstacle.
    trouble        jsonb,
    troubled_from  timestamptz,
    -- The obstacles that the webhook has been told of.
    alerted        text[] NOT NULL DEFAULT '{}'
);

-- Each version of each file that a feed has taken up. `rank` sorts as the names do.
CREATE TABLE waybill.sys_feed_file (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    feed    text NOT NULL,
    name    text NOT NULL,
    rank    bytea NOT NULL,
    stamp   text,
    sha256  text,
    size    bigint,
    outcome text NOT NULL,
    hold    text,
    task_id bigint,
    came_at timestamptz NOT NULL
);
CREATE INDEX ON waybill.sys_feed_file (feed, id);
CREATE INDEX ON waybill.sys_feed_file (feed, name);
CREATE INDEX ON waybill.sys_feed_file (feed, came_at);
CREATE INDEX ON waybill.sys_feed_file (feed, sha256) WHERE outcome = 'loaded';
CREATE INDEX ON waybill.sys_feed_file (feed, rank) WHERE outcome = 'loaded';
CREATE INDEX ON waybill.sys_feed_file (feed, id) WHERE outcome = 'held';
CREATE UNIQUE INDEX one_file_at_a_time ON waybill.sys_feed_file (feed) WHERE outcome = 'taken';

-- What the feed's folder held at the last look. An entry waits until it names its file.
CREATE TABLE waybill.sys_feed_entry (
    feed        text NOT NULL,
    name        text NOT NULL,
    rank        bytea NOT NULL,
    stamp       text,
    modified_at timestamptz NOT NULL,
    came_at     timestamptz NOT NULL DEFAULT now(),
    changed_at  timestamptz NOT NULL DEFAULT now(),
    file_id     bigint,
    PRIMARY KEY (feed, name)
);
CREATE INDEX ON waybill.sys_feed_entry (feed, rank) WHERE file_id IS NULL;
CREATE INDEX ON waybill.sys_feed_entry (feed, file_id) WHERE file_id IS NOT NULL;

-- The webhook's outbox takes the alerts of feeds too.
ALTER TABLE waybill.sys_announcement DROP CONSTRAINT sys_announcement_pkey;
ALTER TABLE waybill.sys_announcement
    ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    ADD alert jsonb,
    ALTER task_id DROP NOT NULL,
    ALTER execution DROP NOT NULL,
    ALTER task DROP NOT NULL;

ALTER TABLE waybill.sys_task ADD is_delivered boolean NOT NULL DEFAULT false;
