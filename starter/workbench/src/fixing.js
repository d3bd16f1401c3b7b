// A task's failed rows, grouped by cause, and what the user does to them.

import { MASK, Refusal, isLasting } from "./api.js";
import { pending } from "./totals.js";

/** The first rows come alone, so that the grid appears at once. */
const FIRST_ROWS = 200;
const PAGE_ROWS = 10_000;
/** More would make the tab slow. They come up once these are fixed. */
export const MOST_ROWS = 100_000;

/** @typedef {{ key: string, label: string, headers: string[], rows: FailedRow[] }} Cause */

export class Fixing {
  /** @type {FailedRow[]} */
  rows = [];
  /** By name. @type {Map<string, Header>} */
  headers = new Map();
  /** @type {Column[]} */
  columns = [];
  /** @type {Map<string, Cause>} */
  causes = new Map();
  /** The key of the cause whose rows are shown. With none, all are. */
  cause = "";
  isEditable = false;
  isComplete = false;
  /** False once the server has said that it has no cells to show. */
  isShown = true;
  /** The cell that has the focus. @type {{ row: FailedRow, header: string } | null} */
  focus = null;
  /** Counts the changes that were not typed into the field below the grid, which must then show them. */
  changesElsewhere = 0;
  /** Whether a retry leaves out the rows that are pending. After a cancel the user must say. @type {boolean | null} */
  onlyFailed = null;
  /** What the form for replacing holds, while it is open. @type {{ header: string, from: string, to: string } | null} */
  replacing = null;
  /** @type {import("./grid.js").Grid | null} */
  grid = null;
  #store;
  #task;
  #request = new AbortController();
  #isInterrupted = false;
  #pageSize = PAGE_ROWS;

  /** @param {import("./store.js").Store} store @param {Task} task @param {import("./edits.js").Edits} edits */
  constructor(store, task, edits) {
    this.#store = store;
    this.#task = task;
    this.edits = edits;
    if (task.status !== "cancelled" || pending(task) === 0) this.onlyFailed = false;
    void this.#load();
  }

  get shownRows() {
    return this.causes.get(this.cause)?.rows ?? this.rows;
  }

  /** @param {string} header */
  columnOf(header) {
    return this.columns.find(({ name }) => name === this.headers.get(header)?.column);
  }

  /** The cell as it now stands. A sensitive one stays masked. @param {FailedRow} row @param {string} header */
  value(row, header) {
    const edited = this.edits.get(row.item_no, header);
    if (edited === undefined) return row.cells && Object.hasOwn(row.cells, header) ? row.cells[header] : "";
    return edited && this.columnOf(header)?.sensitive ? MASK : edited;
  }

  /** @param {FailedRow} row */
  takesEdits(row) {
    return this.isEditable && Boolean(row.cells) && !this.edits.omitted.has(row.item_no);
  }

  /** @param {[FailedRow, string, string][]} cells */
  edit(cells) {
    const changes = this.#changes(cells);
    if (changes.length > 0) this.change(() => this.edits.set(changes));
  }

  /** Each key in the field below the grid. @param {FailedRow} row @param {string} header @param {string} value @param {boolean} goesOn */
  type(row, header, value, goesOn) {
    this.#store.set(() => this.edits.set(this.#changes([[row, header, value]]), goesOn));
    this.grid?.refresh();
  }

  /** A value under no header can only be taken away. @param {[FailedRow, string, string][]} cells */
  #changes(cells) {
    /** @type {import("./edits.js").CellChange[]} */
    const changes = [];
    for (const [row, header, value] of cells) {
      const isTaken = this.isEditable && row.cells && (value === "" || this.headers.get(header)?.column);
      // In a malformed row, the same value says that the row is right as it is shown.
      const isSame = value === (row.cells?.[header] ?? "") && row.problems.every(({ field }) => field !== null);
      if (isTaken) changes.push([row.item_no, header, isSame ? undefined : value]);
    }
    return changes;
  }

  /** The rows in which a column has just this value. @param {string} header @param {string} value */
  rowsWith(header, value) {
    return value === MASK ? [] : this.rows.filter((row) => row.cells && this.value(row, header) === value);
  }

  /** @param {FailedRow[]} rows @param {boolean} isOmitted */
  omit(rows, isOmitted) {
    const numbers = rows.filter((row) => row.cells).map((row) => row.item_no);
    if (this.isEditable) this.change(() => this.edits.omit(numbers, isOmitted));
  }

  /** @param {() => unknown} change */
  change(change) {
    this.changesElsewhere++;
    this.#store.set(change);
    this.grid?.refresh();
  }

  /** @param {string} cause */
  showCause(cause) {
    this.#store.set(() => ([this.cause, this.focus] = [cause, null]));
    this.grid?.show(this.causes.get(cause)?.headers[0]);
  }

  /** @param {HTMLElement} element */
  mount(element) {
    return this.#store.attempt(async () => {
      const { Grid } = await import("./grid.js");
      this.grid?.destroy();
      this.grid = element.isConnected ? new Grid(element, this, this.#store) : null;
    });
  }

  /** Goes on after an outage. */
  resume() {
    if (this.#isInterrupted) void this.#load();
  }

  close() {
    this.#request.abort();
    this.grid?.destroy();
    this.grid = null;
  }

  async #load() {
    const { signal } = this.#request;
    this.#isInterrupted = false;
    while (!this.isComplete && !signal.aborted) {
      const size = this.rows.length === 0 ? Math.min(FIRST_ROWS, this.#pageSize) : this.#pageSize;
      const query = `page=${Math.floor(this.rows.length / size) + 1}&page_size=${size}`;
      try {
        /** @type {RowPage} */
        const page = await this.#store.api.get(`/${this.#task.id}/rows?${query}`, signal);
        this.#add(page, page.rows.slice(this.rows.length % size));
      } catch (error) {
        if (signal.aborted) return;
        if (error instanceof Refusal && error.status === 413 && size > 1) this.#pageSize = Math.ceil(size / 10);
        else return this.#giveUp(error);
      }
    }
  }

  /** @param {unknown} error */
  #giveUp(error) {
    this.#store.explain(error);
    this.#isInterrupted = !isLasting(error);
    if (this.#isInterrupted) return;
    this.#store.set(() => (this.isShown = false));
    this.#store.watch?.show("failed", 1);
  }

  /** @param {RowPage} page @param {FailedRow[]} rows those that are new */
  #add({ headers, columns, editable, total }, rows) {
    [this.columns, this.isEditable] = [columns, editable];
    for (const header of headers) this.headers.set(header.header, header);
    const shownBefore = this.shownRows.length;
    for (const row of rows) {
      this.rows.push(row);
      this.#file(row);
    }
    this.isComplete = rows.length === 0 || this.rows.length >= Math.min(total, MOST_ROWS);
    this.grid?.append(this.shownRows.slice(shownBefore));
    this.#store.changed();
  }

  /** Adds a row to each of its causes. @param {FailedRow} row */
  #file(row) {
    const problems = row.problems.length > 0 ? row.problems : [{ code: null, field: null, headers: [] }];
    for (const { code, field, headers } of problems) {
      const key = `${code} ${field}`;
      let cause = this.causes.get(key);
      if (!cause) {
        const group = this.#task.failure_groups.find((group) => group.code === code && group.field === field);
        this.causes.set(key, (cause = { key, label: group?.message ?? row.message ?? "", headers, rows: [] }));
      }
      if (cause.rows.at(-1) !== row) cause.rows.push(row);
    }
  }
}
