-- Several lanes are lost with one worker, and the first to say so speaks for all.
UPDATE waybill.sys_task
SET lost_workers = CASE WHEN processed + chunk_count > stall_mark THEN '{}'
                        ELSE array_remove(lost_workers, lane_workers[$3 + 1]) END || lane_workers[$3 + 1],
    lane_workers = array_replace(lane_workers, lane_workers[$3 + 1], NULL),
    stall_mark = processed + chunk_count,
    lost_at = now()
WHERE id = $1 AND execution = $2 AND finished_at IS NULL AND lane_workers[$3 + 1] <> $4
