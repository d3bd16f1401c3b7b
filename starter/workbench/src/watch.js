// The task that is open: its live state, its pace, and the page of its receipts.

import { isLasting } from "./api.js";
import { Edits } from "./edits.js";
import { Fixing } from "./fixing.js";
import { Reading } from "./reading.js";
import { isFinal, pending, removesRows, whole, wholeJob } from "./totals.js";

/** @typedef {keyof typeof FILTERS} Filter */

const FILTERS = {
  failed: "status=failed",
  missing: "stage=validating&status=succeeded&only=missing",
  filtered: "only=filtered",
  ready: "stage=validating&status=succeeded",
  written: "stage=processing&status=succeeded",
  pending: "stage=processing&status=pending",
};
/** The fields in which a change makes it another screen. */
const TURNS = /** @type {const} */ ([
  "status",
  "phase",
  "hold",
  "execution",
  "superseded_by",
  "undo_id",
  "input_deleted_at",
]);
const PAGE_SIZE = 20;
const PACE_OVER_MS = 8000;
/** With no progress for so long, the last pace says nothing. */
const STALL_MS = 5000;

/** How far the current phase has come, and where it ends. @param {Task} task @returns {[number, number | null]} */
export function measure(task) {
  const isItems = task.total !== null && task.progress_total === null && (task.input_mode !== "none" || task.total > 1);
  return isItems ? [task.processed, task.total] : [task.progress, task.progress_total];
}

/** @param {Task} task */
const isAtRest = (task) => isFinal(task) || task.hold === "confirmation";

export class Watch {
  /** @type {Task | null} */
  task = null;
  /** @type {DetailPage | null} */
  rows = null;
  /** The first task of its import, by which all of that is undone. @type {Task | null} */
  first = null;
  /** Whether the user has asked for it anew, and nothing new has run. */
  isRepeat = false;
  /** @type {Step[]} */
  steps = [];
  /** How its file is read, while that can be changed. @type {Reading | null} */
  reading = null;
  /** Its failed rows, while it rests and has its file. @type {Fixing | null} */
  fixing = null;
  error = "";
  isOffline = false;
  #store;
  #page = 1;
  /** @type {Filter | null} */
  #filter = null;
  /** @type {{ at: number, done: number }[]} */
  #samples = [];
  #stream = new AbortController();
  #movedAt = 0;
  #asked = 0;
  #askedAt = 0;
  #wasCurrent = false;

  /** @param {import("./store.js").Store} store @param {number} id */
  constructor(store, id) {
    this.#store = store;
    this.id = id;
    this.edits = new Edits(store, id, () => {
      this.reading?.adopt();
      this.fixing?.change(() => {});
      store.changed();
    });
  }

  /** The task with the counts of its whole import or job. @param {Task} task */
  totals(task) {
    return task.is_job && this.steps.length > 0 ? wholeJob(task, this.steps) : whole(task);
  }

  /** Whether the server may keep edits for it. */
  get #hasEdits() {
    const task = this.task;
    const isOwnFile = task?.input_mode === "file" && !task.is_job && task.created_by === this.#store.me?.id;
    return isOwnFile && task.superseded_by === null && !task.input_deleted_at && isAtRest(task);
  }

  /** Follows the task until it ends, through any outage. */
  async follow() {
    this.stop();
    const { signal } = (this.#stream = new AbortController());
    while (!signal.aborted) {
      try {
        await this.#store.api.follow(this.id, (task) => signal.aborted || this.see(task), signal);
        if (this.task && isFinal(this.task)) return;
      } catch (error) {
        if (signal.aborted) return;
        const words = this.#store.explain(error);
        [this.error, this.isOffline] = isLasting(error) ? [words, false] : ["", true];
        this.#store.changed();
        if (this.error || this.#store.failure) return;
      }
      await new Promise((later) => setTimeout(later, 1000));
    }
  }

  stop() {
    this.#stream.abort();
  }

  close() {
    this.stop();
    this.fixing?.grid?.commit();
    this.reading?.close();
    this.fixing?.close();
  }

  /** The stream ends with the task, which may yet be restarted, retried or undone from elsewhere. */
  async poll() {
    const before = this.task;
    if (before?.is_job) await this.refresh();
    this.reading?.resume();
    this.fixing?.resume();
    // A refusal of the edits is shown beside them.
    if (this.#hasEdits) await this.edits.pull().catch((error) => this.#store.explain(error));
    if (!before || !isFinal(before)) return;
    const task = await this.#store.api.get(`/${this.id}`);
    if (this.task !== before || JSON.stringify(task) === JSON.stringify(before)) return;
    this.see(task);
    if (!isFinal(task) && this.#store.watch === this) void this.follow();
  }

  /** @param {Task} task @param {boolean} [isCurrent] false if it may have changed since it was read */
  see(task, isCurrent = true) {
    const [before, at, [done]] = [this.task, performance.now(), measure(task)];
    const isUndone = before?.earlier?.undo_id !== task.earlier?.undo_id;
    const hasTurned = isUndone || TURNS.some((field) => before?.[field] !== task[field]);
    [this.task, this.isOffline, this.error] = [task, false, ""];
    if (hasTurned || done !== this.#samples.at(-1)?.done) this.#movedAt = at;
    const recent = hasTurned ? [] : this.#samples.filter((sample) => at - sample.at < PACE_OVER_MS);
    this.#samples = [...recent, { at, done }];
    if (hasTurned) this.#openFile(task);
    if (hasTurned || at - this.#askedAt > 1000) void this.#store.attempt(() => this.refresh());
    this.#store.remember(task);
    // The page goes along only if another task takes over while this one is open.
    const wasNewest = this.#wasCurrent && before?.superseded_by === null;
    const successor = wasNewest && this.#store.watch === this && task.superseded_by;
    this.#wasCurrent = isCurrent;
    if (successor && !this.#store.busy.has("revise")) this.#store.open(successor);
  }

  /** @param {Task} task */
  #openFile(task) {
    this.fixing?.grid?.commit();
    this.reading?.close();
    this.fixing?.close();
    const hasFile = task.input_mode === "file" && !task.is_job && !task.input_deleted_at;
    const isOpen = isAtRest(task) && hasFile && task.superseded_by === null && whole(task).undo_id === null;
    const mayBeMisread = task.succeeded === 0 && (task.hold !== null || task.status === "failed");
    this.reading = isOpen && mayBeMisread ? new Reading(this.#store, task, this.edits) : null;
    this.fixing = isOpen && task.failed > 0 && task.total !== null ? new Fixing(this.#store, task, this.edits) : null;
    if (this.#hasEdits) void this.edits.pull(true).catch((error) => this.#store.explain(error));
  }

  /** A retry with all that has been changed, once the server has that. @param {Task} task @returns {Promise<Revision>} */
  async revision(task) {
    const [reading, only_failed] = [this.reading?.changes ?? {}, this.fixing?.onlyFailed ?? false];
    await this.edits.save();
    return { kept: true, reading, only_failed, confirm: removesRows(task) };
  }

  /** Whether anything has been changed and not yet checked. A cell that is still open counts. */
  commit() {
    this.fixing?.grid?.commit();
    return this.hasChanges;
  }

  get hasChanges() {
    return Boolean(this.reading?.hasChanges || this.edits.size);
  }

  /** For how many seconds a running task has made no progress, once that is worth saying. */
  get stalledFor() {
    const isWorking = this.task?.status === "running" && !this.task.hold && !this.task.is_job && !this.isOffline;
    const still = performance.now() - this.#movedAt;
    return isWorking && still > STALL_MS ? still / 1000 : null;
  }

  /** Items a second and seconds left, as far as they are known. */
  get pace() {
    const [first, last] = [this.#samples[0], this.#samples.at(-1)];
    if (!this.task || this.task.waiting || this.isOffline || this.stalledFor) return null;
    if (!last || last.at - first.at < 500 || last.done <= first.done) return null;
    const rate = ((last.done - first.done) * 1000) / (last.at - first.at);
    const [done, total] = measure(this.task);
    return { rate, left: total === null ? null : (total - done) / rate };
  }

  /** The filters that fit the task as it stands, each with its count. @returns {[Filter, number][]} */
  get filters() {
    const task = this.task;
    if (!task?.total || !this.#store.hasItems(task)) return [];
    // The grid shows the failed rows, where it can.
    const [failed, rest] = [this.fixing?.isShown ? 0 : task.failed, pending(task)];
    /** @type {[Filter, number][]} */
    const all = [
      ["failed", failed],
      ["missing", task.decided_at ? 0 : (task.preview?.missing ?? 0)],
      ["written", task.succeeded],
      ["filtered", task.filtered],
      [task.decided_at ? "pending" : "ready", rest],
    ];
    return all.filter(([, count]) => count > 0);
  }

  /** @returns {Filter | undefined} */
  get filter() {
    const names = this.filters.map(([name]) => name);
    return names.find((name) => name === this.#filter) ?? names[0];
  }

  /** @param {Filter} filter @param {number} page */
  show(filter, page) {
    [this.#filter, this.#page] = [filter, page];
    void this.#store.attempt(() => this.refresh());
  }

  /** Reads what the task's own JSON does not hold. Of answers that cross, the one asked for last counts. */
  async refresh() {
    const [asked, { api }, filter] = [++this.#asked, this.#store, this.filter];
    this.#askedAt = performance.now();
    if (filter !== this.#filter) this.#page = 1;
    const count = this.filters.find(([name]) => name === filter)?.[1] ?? 1;
    const paging = `page=${Math.min(this.#page, Math.ceil(count / PAGE_SIZE))}&page_size=${PAGE_SIZE}`;
    const steps = this.task?.is_job ? await api.get(`/${this.id}/flow`) : [];
    const rows = filter ? await api.get(`/${this.id}/details?${FILTERS[filter]}&${paging}`) : null;
    const firstId = this.task && isFinal(this.task) && this.task.earlier?.first_id;
    const first = firstId ? await api.get(`/${firstId}`) : null;
    if (asked === this.#asked) this.#store.set(() => ([this.steps, this.rows, this.first] = [steps, rows, first]));
  }
}
