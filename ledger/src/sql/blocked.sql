-- A login that acts as another role cannot see the state of its own backends, so those are asked about too.
SELECT a.pid, blocker
FROM pg_stat_get_activity(NULL) a, unnest(pg_blocking_pids(a.pid)) blocker
WHERE a.datid = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND (a.application_name LIKE $1 OR a.application_name = $2)
  AND (a.wait_event_type = 'Lock' OR a.state IS NULL)
  AND NOT EXISTS (SELECT FROM pg_stat_get_activity(blocker) b WHERE b.application_name LIKE $3)
LIMIT 1
