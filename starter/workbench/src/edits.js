// What the user has changed in a task's file. The server keeps it, so every tab has the same.

import { isLasting } from "./api.js";

const UNDO_STEPS = 100;

/** @typedef {[row: number, header: string, value: string | undefined]} CellChange undefined takes the edit away */

/** What the server has yet to be told. */
class Unsent {
  /** @type {Map<string, CellChange>} */
  cells = new Map();
  /** @type {Map<number, boolean>} */
  rows = new Map();
  /** @type {Record<string, unknown> | undefined} */
  reading;

  get isEmpty() {
    return this.cells.size + this.rows.size === 0 && !this.reading;
  }

  /** These changes, and then the later ones. @param {Unsent} later */
  followedBy(later) {
    later.cells.forEach((change, key) => this.cells.set(key, change));
    later.rows.forEach((isOmitted, row) => this.rows.set(row, isOmitted));
    this.reading = later.reading ?? this.reading;
    return this;
  }

  toJSON() {
    const cells = [...this.cells.values()].map(([item_no, header, value]) => ({ item_no, header, value }));
    const rows = (/** @type {boolean} */ wanted) =>
      [...this.rows.keys()].filter((row) => this.rows.get(row) === wanted);
    const [edits, revert] = [false, true].map((gone) => cells.filter(({ value }) => (value === undefined) === gone));
    return { edits, revert, omit: rows(true), include: rows(false), reading: this.reading };
  }
}

export class Edits {
  /** By header and row. @type {Map<string, Map<number, string>>} */
  #cells = new Map();
  /** @type {Set<number>} */
  omitted = new Set();
  /** Reading options in place of the task's own. @type {Record<string, unknown>} */
  reading = {};
  /** The edits whose rows were written before they were sent. @type {Edit[]} */
  late = [];
  /** Why the server does not have all changes. */
  trouble = "";
  /** @type {(() => void)[]} */
  #undos = [];
  #unsent = new Unsent();
  /** @type {Promise<void> | null} */
  #sending = null;
  #version = "";
  /** Counts the changes that are made here, so that no older answer replaces one. */
  #changes = 0;
  #store;
  #path;
  #arrived;

  /** @param {import("./store.js").Store} store @param {number} id @param {() => void} arrived hears of changes from elsewhere */
  constructor(store, id, arrived) {
    this.#store = store;
    this.#path = `/${id}/edits`;
    this.#arrived = arrived;
  }

  get cellCount() {
    return [...this.#cells.values()].reduce((sum, column) => sum + column.size, 0);
  }

  get size() {
    return this.cellCount + this.omitted.size;
  }

  get canUndo() {
    return this.#undos.length > 0;
  }

  get isSaving() {
    return this.#sending !== null;
  }

  /** @param {number} row @param {string} header */
  get(row, header) {
    return this.#cells.get(header)?.get(row);
  }

  /** @param {CellChange[]} changes @param {boolean} [goesOn] whether they are undone together with the last ones */
  set(changes, goesOn = false) {
    /** @type {CellChange[]} */
    const before = changes.map(([row, header]) => [row, header, this.get(row, header)]);
    this.#put(changes);
    this.#done(goesOn ? null : () => this.#put(before));
  }

  /** @param {number[]} rows @param {boolean} isOmitted */
  omit(rows, isOmitted) {
    const changed = rows.filter((row) => this.omitted.has(row) !== isOmitted);
    this.#mark(changed, isOmitted);
    this.#done(() => this.#mark(changed, !isOmitted));
  }

  /** @param {Record<string, unknown>} reading */
  setReading(reading) {
    this.reading = this.#unsent.reading = reading;
    this.#done(null);
  }

  undo() {
    this.#undos.pop()?.();
    this.#done(null);
  }

  /** Takes back what is shown. An edit that another tab has made a moment ago stays. */
  discard() {
    const cells = [...this.#cells].flatMap(([header, column]) =>
      [...column].map(([row, value]) => /** @type {CellChange} */ ([row, header, value])),
    );
    const omitted = [...this.omitted];
    this.#put(cells.map(([row, header]) => [row, header, undefined]));
    this.#mark(omitted, false);
    this.#done(() => {
      this.#put(cells);
      this.#mark(omitted, true);
    });
  }

  forgetLate() {
    this.#put(this.late.splice(0).map(({ item_no, header }) => [item_no, header, undefined]));
    this.#done(null);
  }

  /** Resolves once the server has all changes. */
  async save() {
    while (this.#sending || !this.#unsent.isEmpty) await (this.#sending ??= this.#send());
  }

  /** For a page that is about to go, and so cannot wait for the request that is under way. */
  saveAtOnce() {
    if (!this.#unsent.isEmpty) void this.#store.api.post(this.#path, this.#unsent).catch(() => {});
  }

  /** Takes what other tabs have changed. @param {boolean} [isNewTask] the same edits may then have come too late */
  async pull(isNewTask = false) {
    if (isNewTask) this.#version = "";
    await this.save();
    const changes = this.#changes;
    /** @type {KeptEdits | null} */
    const kept = await this.#store.api.get(`${this.#path}?unless=${this.#version}`);
    if (!kept || changes !== this.#changes) return;
    [this.#cells, this.omitted] = [new Map(), new Set(kept.omit)];
    [this.#version, this.reading, this.late] = [kept.version, kept.reading, kept.late];
    for (const { item_no, header, value } of kept.edits) this.#column(header).set(item_no, value);
    this.#arrived();
  }

  /** @param {string} header */
  #column(header) {
    const column = this.#cells.get(header) ?? new Map();
    this.#cells.set(header, column);
    return column;
  }

  /** @param {CellChange[]} changes */
  #put(changes) {
    for (const change of changes) {
      const [row, header, value] = change;
      if (value === undefined) this.#column(header).delete(row);
      else this.#column(header).set(row, value);
      this.#unsent.cells.set(`${row} ${header}`, change);
    }
  }

  /** @param {number[]} rows @param {boolean} isOmitted */
  #mark(rows, isOmitted) {
    for (const row of rows) {
      if (isOmitted) this.omitted.add(row);
      else this.omitted.delete(row);
      this.#unsent.rows.set(row, isOmitted);
    }
  }

  /** @param {(() => void) | null} undo */
  #done(undo) {
    if (undo) this.#undos = [...this.#undos.slice(1 - UNDO_STEPS), undo];
    this.#changes++;
    // The trouble is shown, and the next poll tries again.
    void this.save().catch(() => {});
  }

  async #send() {
    const sent = this.#unsent;
    this.#unsent = new Unsent();
    try {
      const { before, after } = await this.#store.api.post(this.#path, sent);
      [this.#version, this.trouble] = [before === this.#version ? after : "", ""];
    } catch (error) {
      this.#unsent = sent.followedBy(this.#unsent);
      this.trouble = isLasting(error) ? this.#store.explain(error) : this.#store.t.editsUnsaved;
      throw error;
    } finally {
      this.#sending = null;
      this.#store.changed();
    }
  }
}
