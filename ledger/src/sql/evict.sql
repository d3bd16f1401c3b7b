-- The label is waybill:TASK:LANE:FIRST CHUNK:LAST CHUNK:TICKET.
SELECT waybill.terminate(pid)
FROM pg_stat_activity, regexp_match(application_name, $1) label
WHERE datname = current_database()
  AND label[4]::bigint < $5
  AND (label[1]::integer = $2 OR (label[3]::integer >= $3 AND label[2]::integer < $4))
