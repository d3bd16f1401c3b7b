// The failed rows in AG Grid, which is loaded only when there are any. All state is the Fixing's.

import { MASK } from "./api.js";
import { CellEditor } from "./cell-editor.js";
import { sheet } from "./styles.js";
import { createGrid, modules } from "./vendor/ag-grid.js";

/** @typedef {import("ag-grid-community").ColDef<FailedRow>} ColDef */

const styles = await Promise.all(["vendor/ag-grid", "styles/grid"].map(sheet));
const ROW_HEIGHT = 36;
const [NUMBER, CELL] = ["number", "cell:"];
const MEASURED_ROWS = 50;

export class Grid {
  #api;
  #element;
  #fixing;
  #store;
  #listening = new AbortController();
  #headerCount = 0;

  /** @param {HTMLElement} element @param {import("./fixing.js").Fixing} fixing @param {import("./store.js").Store} store */
  constructor(element, fixing, store) {
    this.#element = element;
    this.#fixing = fixing;
    this.#store = store;
    const root = /** @type {ShadowRoot} */ (element.getRootNode());
    root.adoptedStyleSheets = [...new Set([...root.adoptedStyleSheets, ...styles])];
    /** @type {import("ag-grid-community").GridOptions<FailedRow>} */
    const options = {
      // Its newer themes write style elements, which a content security policy refuses.
      theme: "legacy",
      rowHeight: ROW_HEIGHT,
      headerHeight: ROW_HEIGHT,
      animateRows: false,

      enterNavigatesVerticallyAfterEdit: true,
      stopEditingWhenCellsLoseFocus: true,
      defaultColDef: { sortable: false, suppressMovable: true, cellDataType: false },
      columnDefs: this.#columns(),
      rowData: [...fixing.shownRows],
      getRowId: ({ data }) => String(data.item_no),
      // Tab would otherwise have to pass every cell to leave the grid.
      tabToNextCell: ({ editing, nextCellPosition }) => (editing && nextCellPosition) || false,
      onCellFocused: () => this.#followFocus(),
      onCellKeyDown: ({ event, data }) => data && this.#onKey(/** @type {KeyboardEvent} */ (event), data),
    };
    this.#api = createGrid(element, options, { modules });
    // The grid tells of a click from a timer, which a busy browser runs after the keys that follow.
    element.addEventListener("click", (event) => this.#onClick(event), { signal: this.#listening.signal });
    // A browser sends these to the page, unless a field has the focus.
    for (const name of /** @type {const} */ (["copy", "paste"])) {
      document.addEventListener(name, (event) => this.#onClipboard(event), { signal: this.#listening.signal });
    }
  }

  /** Shows the rows of the chosen cause. @param {string} [header] the column to bring into view */
  show(header) {
    this.#api.setGridOption("rowData", [...this.#fixing.shownRows]);
    this.#api.ensureIndexVisible(0);
    if (header) this.#api.ensureColumnVisible(CELL + header);
  }

  /** @param {FailedRow[]} rows */
  append(rows) {
    if (this.#fixing.headers.size !== this.#headerCount) this.#api.setGridOption("columnDefs", this.#columns());
    this.#api.applyTransaction({ add: rows });
  }

  /** Later, since the grid itself may be telling of an edit. */
  refresh() {
    queueMicrotask(() => this.#api.isDestroyed() || this.#api.refreshCells({ force: true }));
  }

  /** Takes what has been typed into the open cell. */
  commit() {
    this.#api.stopEditing();
  }

  destroy() {
    this.#listening.abort();
    this.#api.destroy();
  }

  /** @returns {ColDef[]} */
  #columns() {
    const [fixing, { t }] = [this.#fixing, this.#store];
    const cellClassRules = { omitted: (/** @type {{ data?: FailedRow }} */ { data }) => this.#isOmitted(data) };
    this.#headerCount = fixing.headers.size;
    return [
      {
        colId: NUMBER,
        headerName: t.row,
        pinned: "left",
        width: 96,
        resizable: false,
        cellRenderer: (/** @type {{ data: FailedRow }} */ { data }) => this.#numberCell(data),
      },
      ...[...fixing.headers.keys()].map((header) => this.#cellColumn(header, cellClassRules)),
      {
        colId: "reason",
        headerName: t.reason,
        flex: 1,
        minWidth: 280,
        cellClass: "why",
        cellClassRules,
        valueGetter: ({ data }) => (data?.cells ? data.message : `${data?.item_name}: ${data?.message}`),
      },
    ];
  }

  /** @param {string} header @param {ColDef["cellClassRules"]} rules @returns {ColDef} */
  #cellColumn(header, rules) {
    const fixing = this.#fixing;
    const isEdited = (/** @type {FailedRow} */ row) => fixing.edits.get(row.item_no, header) !== undefined;
    const isBad = (/** @type {FailedRow} */ row) => row.problems.some(({ headers }) => headers.includes(header));
    const texts = [header, ...fixing.rows.slice(0, MEASURED_ROWS).map((row) => fixing.value(row, header))];
    // A Chinese character is as wide as two others.
    const length = Math.max(...texts.map((text) => text.slice(0, 40).replace(/[^ -\u2e7f]/g, "..").length));
    return {
      colId: CELL + header,
      headerName: header,
      width: Math.min(260, Math.max(84, 36 + 7.5 * length)),
      valueGetter: ({ data }) => data && fixing.value(data, header),
      // The grid's events come later than a tap on a button, and this is called at once.
      valueSetter: ({ data, newValue }) => (fixing.edit([[data, header, newValue ?? ""]]), false),
      editable: ({ data }) => Boolean(data && fixing.takesEdits(data)),
      cellEditor: CellEditor,
      cellEditorParams: { choices: fixing.columnOf(header)?.choices ?? [], label: header },
      cellRenderer: (/** @type {{ data: FailedRow, value: string }} */ { data, value }) =>
        Object.assign(document.createElement("bdi"), { textContent: value, title: isBad(data) ? data.message : "" }),
      cellClassRules: {
        ...rules,
        faulty: ({ data }) => Boolean(data && isBad(data) && !isEdited(data)),
        edited: ({ data }) => Boolean(data && isEdited(data)),
      },
    };
  }

  /** The row's number, with the box that says whether it is imported. @param {FailedRow} row */
  #numberCell(row) {
    const [label, box] = [document.createElement("label"), document.createElement("input")];
    Object.assign(box, { type: "checkbox", tabIndex: -1, checked: !this.#isOmitted(row) });
    box.ariaLabel = this.#store.t.includeRow(String(row.item_no));
    box.disabled = !this.#fixing.isEditable || !row.cells;
    box.onchange = () => this.#fixing.omit([row], !box.checked);
    label.append(box, String(row.item_no));
    return label;
  }

  /** @param {FailedRow} [row] */
  #isOmitted(row) {
    return row !== undefined && this.#fixing.edits.omitted.has(row.item_no);
  }

  #focused() {
    const cell = this.#api.getFocusedCell();
    const row = cell && this.#api.getDisplayedRowAtIndex(cell.rowIndex)?.data;
    return row ? { row, header: headerOf(cell.column) } : null;
  }

  #followFocus() {
    this.#store.set(() => (this.#fixing.focus = this.#focused() ?? this.#fixing.focus));
  }

  /** A tap moves no focus by itself. @param {MouseEvent} event */
  #onClick({ target }) {
    const cell = /** @type {Element} */ (target).closest("[role=gridcell]");
    const [index, column] = [cell?.closest("[row-index]")?.getAttribute("row-index"), cell?.getAttribute("col-id")];
    if (!index || !column || this.#api.getEditingCells().length) return;
    this.#api.setFocusedCell(Number(index), column);
    this.#followFocus();
  }

  /** Whether a cell has the focus, and is not being edited. */
  get #isNavigating() {
    const active = /** @type {ShadowRoot} */ (this.#element.getRootNode()).activeElement;
    return this.#element.contains(active) && active?.role === "gridcell";
  }

  /** @param {KeyboardEvent} event @param {FailedRow} row */
  #onKey(event, row) {
    if (!this.#isNavigating) return;
    if (event.key === " " && this.#api.getFocusedCell()?.column.getId() === NUMBER) {
      this.#fixing.omit([row], !this.#isOmitted(row));
    } else if (["Process", "Dead"].includes(event.key)) {
      // An input method needs a field to compose in.
      const cell = this.#api.getFocusedCell();
      if (cell) this.#api.startEditingCell({ rowIndex: cell.rowIndex, colKey: cell.column });
    } else if (event.key === "z" && (event.ctrlKey || event.metaKey)) {
      this.#fixing.change(() => this.#fixing.edits.undo());
    }
  }

  /** A block from a spreadsheet goes down and to the right from the focus. @param {ClipboardEvent} event */
  #onClipboard(event) {
    const [fixing, focus] = [this.#fixing, this.#focused()];
    if (!this.#isNavigating || !focus?.header) return;
    event.preventDefault();
    if (event.type === "copy") return event.clipboardData?.setData("text/plain", fixing.value(focus.row, focus.header));
    const [rows, headers] = [fixing.shownRows, [...fixing.headers.keys()]];
    const [top, left] = [rows.indexOf(focus.row), headers.indexOf(focus.header)];
    const lines = splitBlock(event.clipboardData?.getData("text/plain") ?? "").slice(0, rows.length - top);
    fixing.edit(
      lines.flatMap((line, down) =>
        line
          .slice(0, headers.length - left)
          .map(
            (value, right) =>
              /** @type {[FailedRow, string, string]} */ ([rows[top + down], headers[left + right], value]),
          )
          // A masked cell is copied as its mask, which would be stored and yet look like the value.
          .filter(([, , value]) => value !== MASK),
      ),
    );
  }
}

/** Empty for a column that is not the file's. @param {import("ag-grid-community").Column} column */
const headerOf = (column) => (column.getId().startsWith(CELL) ? column.getId().slice(CELL.length) : "");

/** Spreadsheets copy cells separated by tabs, and quote those that hold a tab or a line break. @param {string} text */
function splitBlock(text) {
  /** @type {string[][]} */
  const lines = [[]];
  for (const [, quoted, plain, end] of text.matchAll(/(?:"((?:[^"]|"")*)"|([^\t\r\n]*))(\t|\r\n?|\n|$)/gy)) {
    lines.at(-1)?.push(quoted?.replaceAll('""', '"') ?? plain);
    if (end === "") break;
    if (end !== "\t") lines.push([]);
  }
  // The last line of a block has a line break too.
  return lines.filter((line, index) => index < lines.length - 1 || line.length > 1 || line[0]);
}
