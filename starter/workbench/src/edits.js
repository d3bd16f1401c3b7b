// What the user has changed in a task's rows. The browser keeps it until the server has it.

const PREFIX = "waybill.edits:";
/** As long as the server keeps a file by default. */
const KEEP_MS = 7 * 24 * 3600 * 1000;
const UNDO_STEPS = 100;

/** @typedef {[row: number, header: string, value: string | undefined]} CellChange undefined takes the edit away */
/** @typedef {{ at: number, cells: [header: string, value: string, rows: number[]][], omitted: number[] }} Saved */

export class Edits {
  /** By header and row. @type {Map<string, Map<number, string>>} */
  #cells = new Map();
  /** @type {Set<number>} */
  omitted = new Set();
  /** The headers whose edits are kept only while the tab is open. @type {Set<string>} */
  sensitive = new Set();
  /** Whether the browser has refused to keep them. */
  isUnsaved = false;
  /** @type {(() => void)[]} */
  #undos = [];
  #key;

  /** @param {string} key names the server, the user and the task */
  constructor(key) {
    this.#key = PREFIX + key;
    this.#withStorage(() => {
      for (const name of Object.keys(localStorage).filter((name) => name.startsWith(PREFIX))) {
        if (Date.now() - JSON.parse(localStorage[name]).at > KEEP_MS) localStorage.removeItem(name);
      }
      for (const storage of [localStorage, sessionStorage]) {
        /** @type {Saved} */
        const { cells, omitted } = JSON.parse(storage.getItem(this.#key) ?? '{"cells":[],"omitted":[]}');
        for (const [header, value, rows] of cells) {
          if (storage === sessionStorage) this.sensitive.add(header);
          this.#put(rows.map((row) => [row, header, value]));
        }
        omitted.forEach((row) => this.omitted.add(row));
      }
    });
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

  /** @param {number} row @param {string} header */
  get(row, header) {
    return this.#cells.get(header)?.get(row);
  }

  /** @param {CellChange[]} changes */
  set(changes) {
    /** @type {CellChange[]} */
    const before = changes.map(([row, header]) => [row, header, this.get(row, header)]);
    this.#put(changes);
    this.#done(() => this.#put(before));
  }

  /** @param {number[]} rows @param {boolean} isOmitted */
  omit(rows, isOmitted) {
    const changed = rows.filter((row) => this.omitted.has(row) !== isOmitted);
    const toggle = () => changed.forEach((row) => this.omitted.delete(row) || this.omitted.add(row));
    toggle();
    this.#done(toggle);
  }

  undo() {
    this.#undos.pop()?.();
    this.#save();
  }

  clear() {
    const [cells, omitted] = [this.#cells, this.omitted];
    [this.#cells, this.omitted] = [new Map(), new Set()];
    this.#done(() => ([this.#cells, this.omitted] = [cells, omitted]));
  }

  toRequest() {
    const edits = [...this.#cells].flatMap(([header, column]) =>
      [...column].map(([item_no, value]) => ({ item_no, header, value })),
    );
    return { edits, omit: [...this.omitted] };
  }

  /** @param {CellChange[]} changes */
  #put(changes) {
    for (const [row, header, value] of changes) {
      const column = this.#cells.get(header) ?? new Map();
      this.#cells.set(header, column);
      if (value === undefined) column.delete(row);
      else column.set(row, value);
    }
  }

  /** @param {() => void} undo */
  #done(undo) {
    this.#undos = [...this.#undos.slice(1 - UNDO_STEPS), undo];
    this.#save();
  }

  /** By value, since a value that is replaced throughout a column would otherwise outgrow the storage. */
  #save() {
    this.#withStorage(() => {
      for (const storage of [localStorage, sessionStorage]) {
        const isOwn = (/** @type {string} */ header) => this.sensitive.has(header) === (storage === sessionStorage);
        /** @type {Saved} */
        const saved = { at: Date.now(), cells: [], omitted: storage === localStorage ? [...this.omitted] : [] };
        for (const [header, column] of [...this.#cells].filter(([header]) => isOwn(header))) {
          for (const [value, rows] of Map.groupBy(column.keys(), (row) => column.get(row) ?? "")) {
            saved.cells.push([header, value, rows]);
          }
        }
        if (saved.cells.length + saved.omitted.length > 0) storage.setItem(this.#key, JSON.stringify(saved));
        else storage.removeItem(this.#key);
      }
    });
  }

  /** A browser may have no room, or may deny a framed page its storage. @param {() => void} use */
  #withStorage(use) {
    try {
      use();
      this.isUnsaved = false;
    } catch {
      this.isUnsaved = true;
    }
  }
}
