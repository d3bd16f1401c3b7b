-- A full join is never a nested loop, however stale the statistics are. A file with no stamp has always changed.
WITH changed AS (
    SELECT seen.*, known.name AS known_name, known.file_id
    FROM unnest($2::text[], $3::bytea[], $4::text[], $5::timestamptz[]) seen (name, rank, stamp, modified_at)
    FULL JOIN (SELECT name, stamp, file_id FROM waybill.sys_feed_entry WHERE feed = $1) known ON known.name = seen.name
    WHERE (known.stamp = seen.stamp) IS NOT TRUE
), gone AS (
    DELETE FROM waybill.sys_feed_entry
    WHERE feed = $1 AND name = ANY (ARRAY(SELECT known_name FROM changed WHERE name IS NULL))
), released AS (
    DELETE FROM waybill.sys_feed_file
    WHERE feed = $1 AND outcome = 'held' AND id IN (SELECT file_id FROM changed WHERE name IS NULL)
), came AS (
    INSERT INTO waybill.sys_feed_entry AS e (feed, name, rank, stamp, modified_at)
    SELECT DISTINCT ON (name) $1, name, rank, stamp, modified_at FROM changed WHERE name IS NOT NULL
    ON CONFLICT (feed, name) DO UPDATE
    SET stamp = excluded.stamp, modified_at = excluded.modified_at, changed_at = now(), file_id = NULL,
        came_at = CASE WHEN e.file_id IS NULL THEN e.came_at ELSE now() END
)
UPDATE waybill.sys_feed SET looked_at = now(), turn = turn + (EXISTS (TABLE changed))::integer WHERE name = $1
