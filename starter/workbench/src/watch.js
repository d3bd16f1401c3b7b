// The task that is open: its live state, its pace, and the page of its rows.

import { Refusal } from "./api.js";
import { Draft } from "./draft.js";

/** @typedef {keyof typeof FILTERS} Filter */

const FILTERS = {
  failed: "status=failed",
  ready: "stage=validating&status=succeeded",
  written: "stage=processing&status=succeeded",
  pending: "stage=processing&status=pending",
};
const PAGE_SIZE = 20;
const PACE_OVER_MS = 8000;

/** @param {Task} task */
export const isFinal = (task) => task.finished_at !== null;

/** How far the current phase has come, and where it ends. @param {Task} task @returns {[number, number | null]} */
export function measure(task) {
  const isItems = task.total !== null && task.progress_total === null && task.input_mode !== "none";
  return isItems ? [task.processed, task.total] : [task.progress, task.progress_total];
}

export class Watch {
  /** @type {Task | null} */
  task = null;
  /** @type {DetailPage | null} */
  rows = null;
  /** @type {Task[]} */
  steps = [];
  /** The second try, if the user can mend what failed the task. @type {Draft | null} */
  fix = null;
  error = "";
  isOffline = false;
  #store;
  #page = 1;
  /** @type {Filter | null} */
  #filter = null;
  /** @type {{ at: number, done: number }[]} */
  #samples = [];
  #stream = new AbortController();
  #asked = 0;
  #askedAt = 0;

  /** @param {import("./store.js").Store} store @param {number} id */
  constructor(store, id) {
    this.#store = store;
    this.id = id;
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
        const isLasting = error instanceof Refusal && error.status >= 400 && error.status < 500;
        if (isLasting) this.error = this.#store.explain(error);
        this.isOffline = !isLasting;
        this.#store.changed();
        if (isLasting) return;
      }
      await new Promise((later) => setTimeout(later, 1000));
    }
  }

  stop() {
    this.#stream.abort();
  }

  /** @param {Task} task */
  see(task) {
    const before = this.task;
    const hasTurned = before?.status !== task.status || before.phase !== task.phase || before.hold !== task.hold;
    [this.task, this.isOffline, this.error] = [task, false, ""];
    const at = performance.now();
    const recent = hasTurned ? [] : this.#samples.filter((sample) => at - sample.at < PACE_OVER_MS);
    this.#samples = [...recent, { at, done: measure(task)[0] }];
    if (hasTurned) this.fix = this.#offerFix(task);
    if (hasTurned || at - this.#askedAt > 1000) void this.refresh();
    this.#store.remember(task);
  }

  /** @param {Task} task */
  #offerFix(task) {
    const kind = this.#store.kindOf(task);
    const data = task.status === "failed" ? task.error_data : null;
    const isMendable =
      kind?.params.some(({ name }) => name === data?.code) && (data?.code !== "headers" || data.columns);
    return kind && isMendable ? Draft.after(kind, task, this.#store.files.get(task.id) ?? null) : null;
  }

  /** Items a second and seconds left, as far as they are known. */
  get pace() {
    const [first, last] = [this.#samples[0], this.#samples.at(-1)];
    if (!this.task || !last || last.at - first.at < 500 || last.done <= first.done) return null;
    const rate = ((last.done - first.done) * 1000) / (last.at - first.at);
    const [done, total] = measure(this.task);
    return { rate, left: total === null ? null : (total - done) / rate };
  }

  /** The filters that fit the task as it stands, each with its count. @returns {[Filter, number][]} */
  get filters() {
    const task = this.task;
    if (!task?.total || task.input_mode === "none") return [];
    const [failed, rest] = [task.failed, task.total - task.processed];
    /** @type {[Filter, number][]} */
    const all = [
      ["failed", failed],
      ["written", task.succeeded],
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
    void this.refresh();
  }

  /** Reads what the task's own JSON does not hold. Of answers that cross, the one asked for last counts. */
  async refresh() {
    const [asked, { api }, filter] = [++this.#asked, this.#store, this.filter];
    this.#askedAt = performance.now();
    if (filter !== this.#filter) this.#page = 1;
    const count = this.filters.find(([name]) => name === filter)?.[1] ?? 1;
    const paging = `page=${Math.min(this.#page, Math.ceil(count / PAGE_SIZE))}&page_size=${PAGE_SIZE}`;
    await this.#store.attempt(async () => {
      const steps = this.task?.is_job ? await api.get(`/${this.id}/steps`) : [];
      const rows = filter ? await api.get(`/${this.id}/details?${FILTERS[filter]}&${paging}`) : null;
      if (asked === this.#asked) [this.steps, this.rows] = [steps, rows];
    });
  }
}
