// How a task's file is read, and the options that the user is trying instead.

import { isLasting } from "./api.js";
import { mappingOf } from "./draft.js";

/** The options that decide which cell stands in which row and column. */
const PLACING = ["sheet", "entry", "record", "separator", "widths", "quote", "escape"];

/** JSON that does not depend on the order of keys. @param {object} options */
const canonical = (options) =>
  JSON.stringify(options, (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value,
  );

export class Reading {
  /** @type {Outline | null} */
  outline = null;
  /** Options in place of the task's own. Null takes one away. @type {Record<string, unknown>} */
  changes = {};
  /** Why these options cannot be tried. */
  error = "";
  isLoading = false;
  /** Whether no header was known at first, so that the first row may be data. */
  mayLackHeader = false;
  #store;
  #task;
  #edits;
  /** What was last taken from the server, or given to it. */
  #kept = "{}";
  #request = new AbortController();
  #isInterrupted = false;
  /** What the user has switched to, until the server has answered. @type {boolean | null} */
  #wantsHeadless = null;

  /** @param {import("./store.js").Store} store @param {Task} task @param {import("./edits.js").Edits} edits */
  constructor(store, task, edits) {
    this.#edits = edits;
    this.changes = { ...edits.reading };
    this.#store = store;
    this.#task = task;
    void this.#load();
  }

  get hasChanges() {
    return Object.keys(this.changes).length > 0;
  }

  get movesCells() {
    return PLACING.some((name) => name in this.changes);
  }

  get isHeadless() {
    const { columns, header_row } = this.outline?.reading ?? {};
    return this.#wantsHeadless ?? (Boolean(columns) && !header_row);
  }

  /** The column that a header fills, or that was chosen for it a moment ago. @param {Header} header */
  columnOf({ header, column }) {
    return (this.isLoading && Object.hasOwn(this.#mapping, header) ? this.#mapping[header] : column) ?? "";
  }

  /** The mapping that the user accepted before, if it would change anything. */
  get offer() {
    const { accepted, headers = [] } = this.outline ?? {};
    const chosen = new Map(Object.entries(accepted?.headers ?? {}));
    const differs = (/** @type {Header} */ { header, letter, column }) =>
      ((chosen.get(header) ?? chosen.get(letter) ?? column) || null) !== column;
    return accepted && !("headers" in this.changes) && headers.some(differs) ? accepted : null;
  }

  /** An option as the user has set it. @param {string} name */
  value(name) {
    return String((name in this.changes ? this.changes[name] : this.#task.params[name]) ?? "");
  }

  /** @param {string} name @param {string} value empty for the default */
  set(name, value) {
    const isOtherTable = ["sheet", "entry"].includes(name);
    const isOtherHeader = name === "header_row" && this.isHeadless;
    this.#change({
      ...(isOtherTable && { headers: null, header_row: null }),
      ...((isOtherTable || isOtherHeader) && { columns: null }),
      [name]: value || null,
    });
  }

  /** No other header changes, since the arrow keys pass through every column. @param {Header} header @param {string} column empty to leave it out */
  map(header, column) {
    this.useMapping({ ...this.#mapping, [header.header]: column });
  }

  /** @param {Values} headers */
  useMapping(headers) {
    // The header is found by the names in it, so another mapping might find it in another row.
    const { header_row, columns } = this.outline?.reading ?? {};
    this.#change({ headers, ...(header_row && !columns ? { header_row } : {}) });
  }

  /** With no header the columns go by their letters, and keep their mapping. @param {boolean} isHeadless */
  setHeadless(isHeadless) {
    const headers = this.outline?.headers ?? [];
    this.#wantsHeadless = isHeadless;
    this.#change({
      header_row: null,
      columns: isHeadless ? headers.map(({ letter }) => letter).join(",") : null,
      headers: isHeadless ? Object.fromEntries(headers.map(({ letter, column }) => [letter, column ?? ""])) : null,
    });
  }

  reset() {
    this.#keep({});
  }

  /** Takes the options that were chosen in another tab, or before a reload. */
  adopt() {
    const kept = canonical(this.#edits.reading);
    if (kept === this.#kept) return;
    [this.#kept, this.changes] = [kept, { ...this.#edits.reading }];
    void this.#load();
  }

  /** Asks again after an outage. */
  resume() {
    if (this.#isInterrupted) void this.#load();
  }

  close() {
    this.#request.abort();
  }

  /** @returns {Values} */
  get #mapping() {
    return "headers" in this.changes ? /** @type {Values} */ (this.changes.headers ?? {}) : mappingOf(this.#task);
  }

  /** @param {Record<string, unknown>} options */
  #change(options) {
    const isOwn = (/** @type {[string, unknown]} */ [name, value]) =>
      JSON.stringify(value) === JSON.stringify(this.#task.params[name] ?? null);
    this.#keep(Object.fromEntries(Object.entries({ ...this.changes, ...options }).filter((it) => !isOwn(it))));
  }

  /** @param {Record<string, unknown>} changes */
  #keep(changes) {
    [this.#kept, this.changes] = [canonical(changes), changes];
    this.#edits.setReading({ ...changes });
    void this.#load();
  }

  async #load() {
    this.close();
    const { signal } = (this.#request = new AbortController());
    const query = new URLSearchParams({ reading: JSON.stringify(this.changes) });
    this.#store.set(() => ([this.isLoading, this.#isInterrupted] = [true, false]));
    try {
      /** @type {Outline} */
      const outline = await this.#store.api.get(`/${this.#task.id}/columns?${query}`, signal);
      if (!("headers" in this.changes)) {
        this.mayLackHeader = outline.headers.length > 0 && outline.headers.every(({ column }) => !column);
      }
      // The task found no sheet of its own, so the one that is shown must be named.
      const { option, code } = this.#task.error ?? {};
      if (option === "sheet" && code !== "other_sheets" && outline.reading.sheet) {
        this.changes.sheet ??= outline.reading.sheet;
      }
      [this.outline, this.error] = [outline, ""];
      // A header that the file lacks is shown nowhere, so the user could not unmap it.
      const mapped = Object.entries(this.#mapping);
      const present = mapped.filter(([name]) =>
        outline.headers.some((it) => [it.header, it.text, it.letter].includes(name)),
      );
      if (
        code === "headers" &&
        outline.options.length > 0 &&
        outline.headers.length > 0 &&
        present.length < mapped.length
      ) {
        return this.#change({ headers: Object.fromEntries(present) });
      }
    } catch (error) {
      if (signal.aborted) return;
      [this.error, this.#isInterrupted] = [this.#store.explain(error), !isLasting(error)];
    }
    this.#store.set(() => ([this.isLoading, this.#wantsHeadless] = [false, null]));
  }
}
