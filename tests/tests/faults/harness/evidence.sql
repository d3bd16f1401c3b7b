-- All that the checker knows of plot $1, whose owner is $2 and whose workload is $3, in one snapshot: the targets and the two public relations.
SELECT json_build_object(
    'tasks', ARRAY(
        SELECT json_build_object('receipts', ARRAY(
            -- An import's item number counts the header, and an undo's location names that number.
            SELECT json_build_array(
                CASE WHEN t.link = 'undo' THEN substring(source_location FROM '\d+')::bigint
                     WHEN source_location = 'not in the file' THEN idempotency_key::bigint + 1 ELSE item_no END - 1,
                stage, status, outcome)
            FROM waybill.sys_task_detail WHERE task_id = t.id), 'task', t)
        FROM (SELECT id, kind, is_job, link, step, status, hold, total, selected_count, processed, succeeded, failed,
                     inserted, updated, unchanged, deleted, preview, result, result_name, error_message, created_at, decided_at,
                     finished_at
              FROM waybill.sys_task WHERE created_by = $2) t
        ORDER BY t.id),
    'rows', ARRAY(
        SELECT json_build_array('entries', n, amount) FROM entries WHERE plot = $1
        UNION ALL
        -- A row counts as having no amount if anything else of it is wrong. One that is written has a positive amount.
        SELECT json_build_array('stock', n, CASE WHEN CASE
            WHEN $3 = 'Records' THEN shelf = 0 AND parts_for(amount) = ARRAY(
                SELECT part FROM parts WHERE (plot, n) = (stock.plot, stock.n) ORDER BY 1)
            WHEN $3 = 'Shaped' AND amount > 0 THEN (twice, origin, ARRAY[shelf]) = (amount * 2, $2, ARRAY(
                SELECT id FROM labels WHERE plot = $1 AND name = 'label ' || n / 50))
            ELSE shelf = 0 AND (twice IS NOT NULL) = ($3 = 'Hooked' AND amount > 0) END THEN amount ELSE 0 END)
        FROM stock WHERE plot = $1),
    'writes', ARRAY(SELECT json_build_array(target, n, action) FROM writes WHERE plot = $1))
