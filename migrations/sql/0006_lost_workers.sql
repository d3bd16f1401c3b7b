-- Which worker last took each lane of a task, and those that have been lost on it since it last made progress.
-- A worker that was only cut off from Temporal takes itself off the list. `stalls` is no longer used.
ALTER TABLE waybill.sys_task
    ADD lane_workers uuid[] NOT NULL DEFAULT '{}',
    ADD lost_workers uuid[] NOT NULL DEFAULT '{}',
    ADD lost_at timestamptz;
