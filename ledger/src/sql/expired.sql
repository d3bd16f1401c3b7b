SELECT id FROM waybill.sys_task t
WHERE deployment = $1 AND NOT input_gone AND finished_at <= now() - $2 * interval '1 second'
  AND ($4::bigint[] IS NULL OR id = ANY ($4))
  -- What a chain has written is undone, and told from a corrected file's rows, by its files.
  AND NOT EXISTS (SELECT FROM waybill.sys_task s WHERE s.id = t.superseded_by AND s.parent_id = t.id AND NOT s.input_gone)
  -- An undo reads its parent's records, and a job may yet restart its step.
  AND NOT EXISTS (SELECT FROM waybill.sys_task WHERE (parent_id = t.id OR id = t.job_id) AND finished_at IS NULL)
