-- The checker: what is wrong with task $1. It knows how the file was made, and reads only the target and the two
-- public relations.
WITH task AS (
    SELECT t.*, f.file, f.lines, f.stopped AND t.status = 'cancelled' AS cut_short
    FROM files f LEFT JOIN waybill.sys_task t ON t.id = f.task_id WHERE f.task_id = $1
), line AS (
    SELECT n, CASE WHEN n % 97 = 0 THEN 'unreadable' WHEN n % 701 = 0 THEN 'refused' ELSE 'good' END AS fate
    FROM task, generate_series(1, lines) n
), written AS (
    SELECT n, count(*) AS copies, bool_and(amount = n * 3) AS intact
    FROM target WHERE file = (SELECT file FROM task) GROUP BY n
), receipt AS (
    -- An item's number counts the header.
    SELECT item_no - 1 AS n, count(*) > count(DISTINCT stage) AS repeated,
           min(status) FILTER (WHERE stage = 'validating') AS verdict,
           min(status) FILTER (WHERE stage = 'processing') AS processing
    FROM waybill.sys_task_detail WHERE task_id = $1 GROUP BY item_no
), item AS (
    SELECT * FROM line FULL JOIN written USING (n) FULL JOIN receipt USING (n)
), tally AS (
    SELECT count(verdict) AS verdicts, count(processing) AS results,
           count(*) FILTER (WHERE processing = 'succeeded') AS successes,
           count(*) FILTER (WHERE 'failed' IN (verdict, processing)) AS failures
    FROM item
)
SELECT format('%s: %s, from line %s', complaint, count(*), min(n))
FROM item, task, LATERAL (VALUES
    ('rows doubled', copies > 1),
    ('rows lost', copies IS NULL AND (processing = 'succeeded' OR (fate = 'good' AND NOT cut_short))),
    ('rows with no receipt', copies > 0 AND processing IS DISTINCT FROM 'succeeded'),
    ('rows altered', NOT intact),
    ('items invented', fate IS NULL),
    ('receipts repeated', repeated),
    ('wrong verdicts', verdict <> CASE fate WHEN 'unreadable' THEN 'failed' ELSE 'succeeded' END),
    ('wrong results', processing NOT IN ('pending', CASE fate WHEN 'good' THEN 'succeeded' ELSE 'failed' END)),
    ('wrong selection', (processing IS NOT NULL) <> (verdict = 'succeeded' AND decided_at IS NOT NULL)),
    ('items unfinished', NOT cut_short AND (verdict IS NULL OR processing = 'pending'))
) AS checks (complaint, applies)
WHERE applies
GROUP BY complaint
UNION ALL
SELECT complaint
FROM task, tally, LATERAL (VALUES
    ('wrong status', NOT cut_short
        AND status IS DISTINCT FROM CASE WHEN lines < 97 THEN 'succeeded' ELSE 'partial_failed' END),
    ('wrong total', total <> lines OR total <> verdicts OR (total IS NULL AND NOT cut_short)),
    ('wrong selected_count', coalesce(selected_count, 0) <> results),
    ('wrong succeeded', succeeded <> successes OR inserted <> successes),
    ('wrong failed', failed <> failures),
    ('wrong processed', processed <> successes + failures),
    ('no result file', NOT cut_short AND failures > 0 AND result_name IS NULL)
) AS checks (complaint, applies)
WHERE applies
