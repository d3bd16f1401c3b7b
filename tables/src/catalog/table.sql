-- One table as JSON, in the shape of `catalog::Table`. Columns are referred to by name.
WITH RECURSIVE family AS (
    -- The table with its partitions or heirs.
    SELECT $1::oid AS oid UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = family.oid
), layers AS (
    -- From each column's type down through its domains.
    SELECT attnum, atttypid AS typ, atttypmod AS typmod, false AS not_null, NULL::text AS fallback, NULL::text AS tree
    FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT l.attnum, t.typbasetype, greatest(l.typmod, t.typtypmod), l.not_null OR t.typnotnull,
           coalesce(l.fallback, pg_get_expr(t.typdefaultbin, 0) COLLATE "default"),
           coalesce(l.tree, t.typdefaultbin::text COLLATE "default")
    FROM layers l JOIN pg_type t ON t.oid = l.typ AND t.typtype = 'd'
), triggers AS (
    SELECT tgname, tgtype, tgisinternal, tgdeferrable, tgfoid, tgargs FROM pg_trigger
    WHERE tgrelid = ANY (ARRAY(SELECT oid FROM family)) AND tgenabled IN ('O', 'A')
), fixing AS (
    -- What the functions of BEFORE INSERT triggers say. Those in C go by their arguments, and others cannot be read.
    SELECT CASE WHEN l.lanname = 'plpgsql' THEN lower(p.prosrc)
                WHEN l.lanname IN ('c', 'internal')
                    THEN 'into new.' || replace(lower(encode(t.tgargs, 'escape')), chr(92) || '000', ', new.')
                ELSE 'new :=' END AS source
    FROM triggers t JOIN pg_proc p ON p.oid = t.tgfoid JOIN pg_language l ON l.oid = p.prolang WHERE t.tgtype & 7 = 7
), constraints AS (
    -- Through JSON, since PostgreSQL has these two columns only from version 18.
    SELECT k.*, (to_jsonb(k) -> 'conenforced') IS DISTINCT FROM 'false' AS enforced,
           coalesce((to_jsonb(k) -> 'conperiod') = 'true', false) AS period
    FROM pg_constraint k WHERE conrelid = $1::oid
)
SELECT json_build_object(
    'oid', c.oid::int8,
    'ledger_oid', to_regnamespace('waybill')::oid::int8,
    'stamp', '{stamp}',
    'schema', n.nspname,
    'name', c.relname,
    'kind', c.relkind,
    'row_security', row_security_active(c.oid),
    'usable', has_schema_privilege(n.oid, 'USAGE'),
    'deletable', has_table_privilege(c.oid, 'DELETE'),
    'lockable', has_table_privilege(c.oid, 'INSERT, UPDATE, DELETE'),
    'unlogged', EXISTS (SELECT FROM pg_class WHERE oid = ANY (ARRAY(SELECT oid FROM family)) AND relpersistence = 'u'),
    'inherited', c.relkind = 'r' AND (SELECT count(*) > 1 FROM family),
    'partition_rules', c.relkind = 'p' AND (
        EXISTS (SELECT FROM pg_partitioned_table
                WHERE partrelid = ANY (ARRAY(SELECT oid FROM family)) AND partstrat <> 'h' AND partdefid = 0)
        OR EXISTS (SELECT FROM pg_constraint
                   WHERE conrelid = ANY (ARRAY(SELECT oid FROM family)) AND conrelid <> c.oid AND conislocal
                     AND conparentid = 0 AND contype IN ('c', 'f', 'u', 'p', 'x'))),
    'exclusions', ARRAY(SELECT conname FROM constraints WHERE contype = 'x' OR period ORDER BY 1),
    'insert_triggers', ARRAY(SELECT DISTINCT tgname FROM triggers WHERE NOT tgisinternal AND tgtype & 4 = 4 ORDER BY 1),
    'update_triggers', ARRAY(SELECT DISTINCT tgname FROM triggers WHERE NOT tgisinternal AND tgtype & 16 = 16 ORDER BY 1),
    'delete_triggers', ARRAY(SELECT DISTINCT tgname FROM triggers WHERE NOT tgisinternal AND tgtype & 8 = 8 ORDER BY 1),
    'comments', (SELECT coalesce(json_object_agg(name, comment), '{}') FROM (
        SELECT relname, obj_description(indexrelid, 'pg_class') FROM pg_index JOIN pg_class x ON x.oid = indexrelid
        WHERE indrelid = c.oid AND indisunique
        UNION ALL
        SELECT conname, obj_description(oid, 'pg_constraint') FROM constraints) said (name, comment) WHERE comment <> ''),
    'rules', EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid),
    'triggers', EXISTS (SELECT FROM triggers WHERE NOT tgisinternal),
    'triggers_look_back', EXISTS (
        SELECT FROM triggers t JOIN pg_proc p ON p.oid = t.tgfoid, lower(p.prosrc) source
        WHERE NOT t.tgisinternal AND t.tgtype & 2 = 2
          AND (source ~ 'currval|lastval' OR source ~ 'select|perform|execute'
               AND (strpos(source, lower(c.relname)) > 0 OR source ~ 'tg_(table_name|relname|relid)'))),
    'deferrable', EXISTS (SELECT FROM triggers WHERE tgdeferrable),
    -- The bits of tgtype: 1 for each row, 2 before, 4 insert, 8 delete, 16 update.
    'before_insert', EXISTS (SELECT FROM triggers WHERE tgtype & 7 = 7),
    'before_update', EXISTS (SELECT FROM triggers WHERE tgtype & 19 = 19),
    'columns', ARRAY(
        SELECT json_build_object(
            'name', a.attname,
            'comment', col_description(c.oid, a.attnum),
            'declared', format_type(a.atttypid, a.atttypmod),
            'sized', format_type(l.typ, l.typmod),
            'base', format_type(l.typ, -1),
            'type_name', t.typname,
            'typmod', l.typmod,
            'exact', CASE
                WHEN t.typname IN ('name', 'char') THEN 'text'
                WHEN t.typname IN ('_name', '_char') THEN 'text[]'
                WHEN t.typname = '_date' THEN 'timestamp[]'
                WHEN l.typmod >= 0 AND t.typname IN ('interval', 'timetz', '_interval', '_numeric', '_varchar', '_time',
                                                     '_timetz', '_timestamp', '_timestamptz') THEN format_type(l.typ, -1)
                ELSE (SELECT format_type(e.typbasetype, -1) || '[]' FROM pg_type e JOIN pg_type b ON b.oid = e.typbasetype
                      WHERE e.oid = t.typelem AND e.typtypmod >= 0 AND b.typcategory IN ('N', 'S', 'D', 'T')) END,
            'money', CASE t.typname WHEN 'money' THEN
                json_build_array(scale(0::money::numeric), 1.25::money::text LIKE '%1,2%') END,
            'domain', l.typ <> a.atttypid,
            'labels', CASE t.typtype WHEN 'e' THEN
                ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder) END,
            'fields', CASE t.typtype WHEN 'c' THEN ARRAY(
                SELECT json_build_array(f.attname, k.typcategory = 'A') FROM pg_attribute f JOIN pg_type k ON k.oid = f.atttypid
                WHERE f.attrelid = t.typrelid AND f.attnum > 0 ORDER BY f.attnum) END,
            'collation', CASE WHEN a.attcollation <> t.typcollation THEN a.attcollation::regcollation::text END,
            'operator', (SELECT format('OPERATOR(%s.%s)', p.oprnamespace::regnamespace, p.oprname)
                         FROM pg_opclass k JOIN pg_am m ON m.oid = k.opcmethod AND m.amname = 'btree'
                         JOIN pg_amop o ON (o.amopfamily, o.amoplefttype, o.amoprighttype, o.amopstrategy)
                                         = (k.opcfamily, k.opcintype, k.opcintype, 3)
                         JOIN pg_operator p ON p.oid = o.amopopr
                         WHERE k.opcintype = t.oid AND k.opcdefault),
            'backfill', array_to_string(a.attmissingval, ''),
            'not_null', a.attnotnull OR l.not_null,
            'default', CASE WHEN a.attidentity <> '' THEN format('nextval(%L)', s.sequence)
                            WHEN a.attgenerated = '' THEN coalesce(pg_get_expr(d.adbin, c.oid), l.fallback) END,
            'volatile', a.attidentity <> '' OR EXISTS (
                SELECT FROM regexp_matches(coalesce(d.adbin::text COLLATE "default", l.tree), 'funcid ([0-9]+)', 'g') m
                JOIN pg_proc p ON p.oid = m[1]::oid WHERE p.provolatile = 'v'),
            'triggered', EXISTS (
                SELECT FROM fixing, translate(source, '"#', '') plain, replace(plain, 'new.' || lower(a.attname), '#') marked
                WHERE marked ~ '#[[:space:]]*:?=|(into|call)[[:space:]][^;]*#'
                   OR marked ~ 'new[[:space:]]*:?=|(into|strict|for)[[:space:]]+new[^._[:alnum:]]|call[[:space:]][^;]*new[^.]'
                   OR marked ~ 'return[[:space:]]+(?![[:space:]]|(new|null|old)[[:space:]]*;)'),
            'generated', a.attgenerated <> '',
            'formula', CASE WHEN a.attgenerated <> '' THEN pg_get_expr(d.adbin, c.oid) END,
            'reads', ARRAY(
                SELECT r.attname FROM pg_attribute r
                WHERE a.attgenerated <> '' AND r.attrelid = c.oid AND r.attnum::text IN (
                    SELECT m[1] FROM regexp_matches(d.adbin::text, ':varattno ([0-9]+)', 'g') m)
                ORDER BY r.attnum),
            'identity', a.attidentity <> '',
            'sequence', s.sequence,
            'can_advance', coalesce(has_sequence_privilege(s.oid, 'UPDATE') AND has_sequence_privilege(s.oid, 'SELECT')
                                    AND has_schema_privilege(s.relnamespace, 'USAGE'), false),
            'can_select', has_column_privilege(c.oid, a.attnum, 'SELECT'),
            'can_insert', has_column_privilege(c.oid, a.attnum, 'INSERT'),
            'can_update', has_column_privilege(c.oid, a.attnum, 'UPDATE'))
        FROM pg_attribute a
        JOIN layers l ON l.attnum = a.attnum
        JOIN pg_type t ON t.oid = l.typ AND t.typtype <> 'd'
        LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum
        LEFT JOIN LATERAL (
            -- The sequence whose next value is the default, or else one that the column owns.
            SELECT q.oid, q.relnamespace, q.oid::regclass::text AS sequence
            FROM (
                SELECT 1, e.refobjid FROM pg_depend e
                WHERE (e.classid, e.objid) = (CASE WHEN d.oid IS NULL THEN 'pg_type' ELSE 'pg_attrdef' END::regclass::oid,
                                              coalesce(d.oid, a.atttypid))
                  AND e.refclassid = 'pg_class'::regclass
                  AND coalesce(pg_get_expr(d.adbin, c.oid), l.fallback) ~ '^[(]*nextval[(][^()]+[)]+(::[a-z]+)?$'
                UNION ALL
                SELECT 2, e.objid FROM pg_depend e
                WHERE e.classid = 'pg_class'::regclass AND e.refclassid = 'pg_class'::regclass
                  AND e.refobjid = c.oid AND e.refobjsubid = a.attnum
                UNION ALL
                -- From PostgreSQL 17 on, a partition shares the identity column of its root.
                SELECT 3, e.objid FROM pg_attribute r
                JOIN pg_depend e ON (e.refobjid, e.refobjsubid) = (r.attrelid, r.attnum)
                WHERE a.attidentity <> '' AND (r.attrelid, r.attname) = (pg_partition_root(c.oid), a.attname)
                  AND e.classid = 'pg_class'::regclass AND e.refclassid = 'pg_class'::regclass
            ) found (preference, oid)
            JOIN pg_class q ON q.oid = found.oid AND q.relkind = 'S'
            WHERE t.typname IN ('int2', 'int4', 'int8', 'numeric')
            ORDER BY preference, q.oid LIMIT 1) s ON true
        WHERE a.attrelid = c.oid ORDER BY a.attnum),
    'uniques', ARRAY(
        SELECT json_build_object(
            'name', x.relname,
            'primary', i.indisprimary,
            'plain', i.indexprs IS NULL AND i.indpred IS NULL,
            'nulls_equal', i.indnullsnotdistinct,
            'terms', ARRAY(SELECT pg_get_indexdef(i.indexrelid, k, false) FROM generate_series(1, i.indnkeyatts) k),
            'equalities', ARRAY(
                SELECT json_build_object(
                    'operator', format('OPERATOR(%s.%s)', coalesce(p.oprnamespace::regnamespace::text, 'pg_catalog'),
                                       coalesce(p.oprname, '=')),
                    'operand', (SELECT typname FROM pg_type WHERE oid = k.opcintype),
                    'collation', l.oid::regcollation::text,
                    'loose', coalesce(NOT l.collisdeterministic, false))
                FROM generate_series(0, i.indnkeyatts - 1) place
                JOIN pg_opclass k ON k.oid = i.indclass[place]
                LEFT JOIN pg_collation l ON l.oid = i.indcollation[place]
                LEFT JOIN pg_amop o ON (o.amopfamily, o.amoplefttype, o.amoprighttype, o.amopstrategy)
                                     = (k.opcfamily, k.opcintype, k.opcintype, 3)
                                   AND o.amopmethod = (SELECT oid FROM pg_am WHERE amname = 'btree')
                LEFT JOIN pg_operator p ON p.oid = o.amopopr
                ORDER BY place),
            'predicate', pg_get_expr(i.indpred, c.oid),
            'columns', ARRAY(
                SELECT a.attname FROM pg_attribute a
                LEFT JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, place)
                    ON k.attnum = a.attnum AND k.place <= i.indnkeyatts
                WHERE a.attrelid = c.oid AND (k.place IS NOT NULL OR a.attnum::text IN (
                    SELECT m[1] FROM regexp_matches(concat(i.indexprs, i.indpred), ':varattno ([0-9]+)', 'g') m))
                ORDER BY k.place, a.attnum))
        FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
        WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid ORDER BY NOT i.indisprimary, x.relname),
    'checks', ARRAY(
        SELECT json_build_object(
            'name', k.conname,
            'expression', pg_get_expr(k.conbin, c.oid),
            'shown', pg_get_expr(k.conbin, c.oid, true),
            'columns', ARRAY(SELECT coalesce(a.attname, '') FROM unnest(k.conkey) u
                             LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = u))
        FROM constraints k WHERE k.contype = 'c' AND k.enforced ORDER BY k.conname),
    'foreign_keys', ARRAY(
        SELECT json_build_object(
            'name', k.conname,
            'other', k.confrelid::int8,
            'other_name', (SELECT relname FROM pg_class WHERE oid = k.confrelid),
            'to_self', k.confrelid = c.oid,
            'full', k.confmatchtype = 'f',
            'lax', k.period OR NOT k.enforced,
            'equalities', ARRAY(
                SELECT json_build_object(
                    'operator', format('OPERATOR(%s.%s)', p.oprnamespace::regnamespace, p.oprname),
                    'collation', nullif(a.attcollation, 0)::regcollation::text)
                FROM unnest(k.conpfeqop[:width], k.confkey[:width]) WITH ORDINALITY u(operator, attnum, place)
                JOIN pg_operator p ON p.oid = u.operator
                JOIN pg_attribute a ON a.attrelid = k.confrelid AND a.attnum = u.attnum ORDER BY place),
            'columns', ARRAY(SELECT a.attname FROM unnest(k.conkey[:width]) WITH ORDINALITY u(attnum, place)
                             JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = u.attnum ORDER BY place),
            'other_columns', ARRAY(SELECT a.attname FROM unnest(k.confkey[:width]) WITH ORDINALITY u(attnum, place)
                                   JOIN pg_attribute a ON a.attrelid = k.confrelid AND a.attnum = u.attnum ORDER BY place))
        -- A period is a key's last column, and is not compared for equality.
        FROM constraints k, LATERAL (SELECT cardinality(k.conkey) - k.period::integer AS width) w
        -- A key to a partitioned table has a copy for each partition there.
        WHERE k.contype = 'f'
          AND NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid = c.oid)
        ORDER BY k.conname)
)::text
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = $1::oid
