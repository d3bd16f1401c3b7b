// The list of the user's tasks, as the server filters it.

const PAGE_SIZE = 20;
const MOST_AT_ONCE = 200;
/** @satisfies {Record<string, Values>} */
export const SORTS = {
  all: {},
  imports: { has_input: "true", is_job: "false" },
  exports: { has_input: "false", is_job: "false" },
  jobs: { is_job: "true" },
};
/** @satisfies {Record<string, string>} */
export const STATUSES = {
  open: "queued,running,cancel_requested",
  succeeded: "succeeded",
  partial_failed: "partial_failed",
  failed: "failed,partial_failed",
  cancelled: "cancelled",
};

export class Listing {
  /** @type {keyof typeof SORTS} */
  sort = "all";
  /** `from` and `to` are days in the user's own time zone. */
  filters = { search: "", kind: "", from: "", to: "" };
  /** With none, any will do. @type {Set<keyof typeof STATUSES>} */
  statuses = new Set();
  /** For a reader: whether the tasks of all owners are listed. */
  isEveryones = false;
  /** Newest first, or null until the server has answered. @type {number[] | null} */
  ids = null;
  hasOlder = false;
  #store;
  #asked = 0;
  /** The id down to which all are wanted, or null if nothing has been read with these filters. @type {number | null} */
  #oldest = null;
  /** How many are wanted below that. */
  #more = 0;

  /** @param {import("./store.js").Store} store */
  constructor(store) {
    this.#store = store;
  }

  get isFiltered() {
    return this.sort !== "all" || this.statuses.size > 0 || Object.values(this.filters).some(Boolean);
  }

  /** @param {() => unknown} change of the sort or a filter */
  narrow(change) {
    this.#store.set(change);
    [this.#oldest, this.#more] = [null, 0];
    return this.#store.attempt(() => this.refresh());
  }

  showOlder() {
    this.#more = PAGE_SIZE;
    return this.#store.click("older", () => this.refresh());
  }

  /** Reads all that is wanted, with whatever has come since. Of reads that cross, the one begun last counts. */
  async refresh() {
    const [asked, oldest, more] = [++this.#asked, this.#oldest, this.#more];
    /** @type {Task[]} */
    const tasks = [];
    const wanted = () => Math.max(PAGE_SIZE, tasks.filter(({ id }) => id >= (oldest ?? Infinity)).length + more);
    const limit = Math.min(MOST_AT_ONCE, (oldest === null ? 0 : (this.ids?.length ?? 0)) + PAGE_SIZE + 1);
    for (let isFull = true; isFull && tasks.length <= wanted();) {
      const page = await this.#store.api.get(`?${this.#query(limit, tasks.at(-1)?.id)}`);
      tasks.push(...page);
      isFull = page.length === limit;
    }
    if (asked !== this.#asked) return;
    const shown = tasks.slice(0, wanted());
    [this.ids, this.hasOlder] = [shown.map(({ id }) => id), tasks.length > shown.length];
    [this.#oldest, this.#more] = [this.hasOlder ? (this.ids.at(-1) ?? 0) : 0, 0];
    this.#store.meet(shown);
  }

  /** @param {number} limit @param {number | undefined} before */
  #query(limit, before) {
    const { search, kind, from, to } = this.filters;
    const given = {
      ...SORTS[this.sort],
      all: this.isEveryones ? "true" : "",
      newest: "true",
      search: search.trim(),
      kind,
      status: [...this.statuses].map((name) => STATUSES[name]).join(),
      since: midnight(from, 0),
      until: midnight(to, 1),
      before: String(before ?? ""),
      limit: String(limit),
    };
    return new URLSearchParams(Object.entries(given).filter(([, value]) => value));
  }
}

/** The start of a local day, or of one so many later. A half-typed day gives nothing. @param {string} day @param {number} later */
function midnight(day, later) {
  if (!/^[12]\d{3}-/.test(day)) return "";
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + later);
  return time.toISOString();
}
