SELECT waybill.terminate(l.pid)
FROM pg_locks l
JOIN pg_database d ON d.oid = l.database AND d.datname = current_database()
JOIN waybill.sys_task t ON t.id = $1 AND t.execution = $2 AND t.finished_at IS NULL
WHERE l.locktype = 'advisory' AND l.granted AND l.mode = 'ShareLock' AND l.objsubid = 1
  AND (l.classid::bigint << 32 | l.objid::bigint) = waybill.fence_key($1)
