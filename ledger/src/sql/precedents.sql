WITH named AS (
    SELECT * FROM waybill.sys_feed_file WHERE (feed, name) = ($1, $2)
), twin AS (
    SELECT * FROM (SELECT * FROM waybill.sys_feed_file WHERE (feed, sha256) = ($1, $4) AND outcome = 'loaded' OFFSET 0) f
    ORDER BY id DESC LIMIT 1
)
SELECT jsonb_build_object(
    'namesake', (SELECT to_jsonb(f) FROM named f WHERE outcome <> 'held' ORDER BY id DESC LIMIT 1),
    'version', (SELECT to_jsonb(f) FROM named f WHERE outcome = 'loaded' ORDER BY id DESC LIMIT 1),
    'twin', (SELECT to_jsonb(twin) FROM twin),
    'is_twin_in_folder', EXISTS (SELECT FROM twin JOIN waybill.sys_feed_entry USING (feed, name)),
    'is_twin_outdated', EXISTS (
        SELECT FROM waybill.sys_feed_file WHERE feed = $1 AND id > (SELECT id FROM twin) AND outcome = 'loaded'),
    'is_behind', coalesce($3 < (
        SELECT rank FROM waybill.sys_feed_file WHERE feed = $1 AND outcome = 'loaded' ORDER BY rank DESC LIMIT 1), false))
