// A file with its retries and corrections is one import, whose newest task speaks for it.

export const OUTCOMES = /** @type {const} */ (["inserted", "updated", "deleted", "unchanged", "filtered"]);

/** @param {Task} task */
export const isFinal = (task) => task.finished_at !== null;

/** The rows that it changed in the table. @param {Task} task */
export const writes = (task) => task.inserted + task.updated + task.deleted;

/** The rows that it has neither written nor failed. @param {Task} task */
export const pending = (task) => (task.total ?? 0) - task.processed;

/** @param {Task} task */
export const removesRows = (task) => ["sync", "delete", "replace"].includes(task.mode ?? "");

/** Whether a retry of it shows a preview before it writes. @param {Task} task */
export const willHold = (task) => task.options.confirm || removesRows(task);

/** The task with the counts and the status of its whole import. One that was superseded has only its own. @param {Task} task */
export function whole(task) {
  const { earlier } = task;
  if (!earlier || task.superseded_by !== null) return task;
  const all = { ...task, undone: task.undone + earlier.undone, undo_id: task.undo_id ?? earlier.undo_id };
  for (const count of [...OUTCOMES, /** @type {const} */ ("succeeded")]) all[count] += earlier[count];
  all.processed += earlier.succeeded;
  if (all.total !== null) all.total += earlier.succeeded;
  if (task.status === "failed" && earlier.succeeded > 0) all.status = "partial_failed";
  return all;
}

/** A job with the counts of its imports as they now stand, since their rows may have been fixed. @param {Task} job @param {Step[]} steps */
export function wholeJob(job, steps) {
  const latest = steps.flatMap(({ tries }) => tries.slice(-1)).filter((task) => task.input_mode !== "none");
  const imports = latest.filter((task) => task.total !== null).map((task) => whole({ ...task, superseded_by: null }));
  const all = { ...whole(job), total: imports.length > 0 ? 0 : null };
  for (const count of [...OUTCOMES, .../** @type {const} */ (["succeeded", "failed", "processed", "undone"])]) {
    all[count] = imports.reduce((sum, task) => sum + task[count], 0);
  }
  if (all.total !== null) all.total = imports.reduce((sum, task) => sum + (task.total ?? 0), 0);
  return all;
}
