-- Details are packed, up to 100 consecutive items to a chunk. Only the view sys_task_detail is public.
-- These tables have no foreign keys: each check would lock the task's row, which lanes must not share.

-- What the precheck said. Written once. An array is null where every item has the default.
CREATE TABLE waybill.sys_chunk (
    task_id    bigint NOT NULL,
    first_item bigint NOT NULL,
    chunk_no   integer NOT NULL,
    keys       text[] NOT NULL,
    item_nos   bigint[],  -- default: consecutive from first_item
    names      text[],    -- default: the key
    locations  text[],    -- default: "row" and the item's number
    displays   text[],
    messages   text[],
    problems   jsonb[],
    PRIMARY KEY (task_id, chunk_no)
) WITH (toast_tuple_target = 8160);  -- compressing an ordinary chunk costs more time than it saves room

-- One mark for each item:  x failed the precheck   . pending   e failed in processing
--                          i inserted   u updated   n unchanged   f filtered
-- A capital letter says that the item's result is (result_type, its key).
CREATE TABLE waybill.sys_chunk_state (
    task_id      bigint NOT NULL,
    chunk_no     integer NOT NULL,
    items        smallint NOT NULL,
    passed       smallint NOT NULL,
    pending      smallint NOT NULL,
    failed       smallint NOT NULL DEFAULT 0,
    would_update smallint NOT NULL,
    would_keep   smallint NOT NULL,
    marks        text COLLATE "C" NOT NULL,
    result_type  text,
    PRIMARY KEY (task_id, chunk_no)
) WITH (fillfactor = 85);

-- What a batch left besides its marks. Arrays run from the item at `position` (from 1) in the chunk.
CREATE TABLE waybill.sys_outcome (
    task_id      bigint NOT NULL,
    chunk_no     integer NOT NULL,
    position     integer NOT NULL,
    message      text,
    problems     jsonb,
    result_types text[],  -- one element where all are the same
    result_ids   text[],
    PRIMARY KEY (task_id, chunk_no, position)
) WITH (toast_tuple_target = 8160);

CREATE TABLE waybill.sys_undo (
    task_id  bigint NOT NULL,
    chunk_no integer NOT NULL,
    position integer NOT NULL,
    records  bytea[] NOT NULL,
    PRIMARY KEY (task_id, chunk_no, position)
) WITH (toast_tuple_target = 8160);
ALTER TABLE waybill.sys_undo ALTER records SET STORAGE EXTERNAL;  -- compressing would slow every undoable import

-- The spool segment, in the store, that holds the items of the chunks from first_chunk up to end_chunk.
CREATE TABLE waybill.sys_segment (
    task_id     bigint NOT NULL,
    first_chunk integer NOT NULL,
    end_chunk   integer NOT NULL,
    sha256      text NOT NULL,
    PRIMARY KEY (task_id, end_chunk)
);

-- Both branches walk the marks and fetch from the arrays afterwards, so a filter on status skips most of the work.
-- OFFSET 0 keeps each chunk a lookup. Statistics know no new task, and a join would then pair every chunk with every other.
CREATE VIEW waybill.sys_chunk_detail AS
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
       s.passed < s.items AS among_failures
FROM waybill.sys_chunk_state s
CROSS JOIN LATERAL (SELECT * FROM waybill.sys_chunk WHERE task_id = s.task_id AND chunk_no = s.chunk_no OFFSET 0) c
CROSS JOIN LATERAL string_to_table(s.marks, NULL) WITH ORDINALITY AS m (mark, n)
UNION ALL
SELECT s.task_id, s.chunk_no, 'processing',
       coalesce(c.item_nos[m.n], c.first_item + m.n - 1),
       coalesce(c.names[m.n], c.keys[m.n]),
       CASE m.mark WHEN '.' THEN 'pending' WHEN 'e' THEN 'failed' ELSE 'succeeded' END,
       CASE lower(m.mark) WHEN 'i' THEN 'inserted' WHEN 'u' THEN 'updated'
                          WHEN 'n' THEN 'unchanged' WHEN 'f' THEN 'filtered' END,
       coalesce(c.locations[m.n], 'row ' || coalesce(c.item_nos[m.n], c.first_item + m.n - 1)),
       c.keys[m.n],
       o.message,
       c.displays[m.n],
       CASE WHEN m.mark IN ('I', 'U', 'N', 'F') THEN s.result_type
            WHEN o.result_id IS NOT NULL THEN o.result_type END,
       CASE WHEN m.mark IN ('I', 'U', 'N', 'F') THEN c.keys[m.n] ELSE o.result_id END,
       coalesce(o.problems, '[]'),
       s.failed > 0
FROM waybill.sys_chunk_state s
CROSS JOIN LATERAL (SELECT * FROM waybill.sys_chunk WHERE task_id = s.task_id AND chunk_no = s.chunk_no OFFSET 0) c
JOIN waybill.sys_task t ON t.id = s.task_id AND t.decided_at IS NOT NULL
CROSS JOIN LATERAL string_to_table(s.marks, NULL) WITH ORDINALITY AS m (mark, n)
LEFT JOIN LATERAL (
    SELECT CASE WHEN o.position = m.n THEN o.message END AS message,
           CASE WHEN o.position = m.n THEN o.problems END AS problems,
           coalesce(o.result_types[m.n - o.position + 1], o.result_types[1]) AS result_type,
           o.result_ids[m.n - o.position + 1] AS result_id
    FROM waybill.sys_outcome o
    WHERE m.mark IN ('e', 'i', 'u', 'n', 'f') AND o.task_id = s.task_id AND o.chunk_no = s.chunk_no AND o.position <= m.n
    ORDER BY o.position DESC
    LIMIT 1
) o ON true
WHERE m.mark <> 'x';

CREATE VIEW waybill.sys_task_detail AS
SELECT task_id, stage, item_no, item_name, status, outcome, source_location, idempotency_key, message, display_data,
       result_type, result_id, problems
FROM waybill.sys_chunk_detail;
