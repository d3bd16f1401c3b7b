// The control in which a cell of the grid is edited. It takes just what is typed, and a column's list only suggests.

import { MASK } from "./api.js";

/** @typedef {import("ag-grid-community").ICellEditorParams & { choices: string[], label: string }} Params */

export class CellEditor {
  #frame = document.createElement("span");
  /** A text area, since a field would drop line breaks. @type {HTMLInputElement | HTMLTextAreaElement} */
  #control = document.createElement("textarea");
  /** An untouched cell keeps its masked value. */
  #isTouched = false;

  /** @param {Params} params */
  init({ value, eventKey, choices, label }) {
    const typed = eventKey?.length === 1 ? eventKey : eventKey === "Backspace" ? "" : null;
    if (choices.length > 0) {
      const list = Object.assign(document.createElement("datalist"), { id: "choices" });
      list.append(...choices.map((choice) => new Option(choice)));
      this.#control = Object.assign(document.createElement("input"), { autocomplete: "off" });
      this.#control.setAttribute("list", list.id);
      this.#frame.append(list);
    }
    this.#frame.append(this.#control);
    this.#control.value = typed ?? (value === MASK ? "" : value);
    this.#isTouched = typed !== null;
    this.#control.ariaLabel = label;
    this.#control.oninput = () => (this.#isTouched = true);
    this.#control.onkeydown = (event) => this.#onKey(event);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    // An input method has its own use for Enter and Escape. Safari ends the composition first, and tells by this code.
    if (event.isComposing || event.keyCode === 229) return event.stopPropagation();
    if (event.key !== "Enter" || !(event.altKey || event.shiftKey)) return;
    event.preventDefault();
    event.stopPropagation();
    this.#control.setRangeText("\n", this.#control.selectionStart ?? 0, this.#control.selectionEnd ?? 0, "end");
    this.#isTouched = true;
  }

  getGui() {
    return this.#frame;
  }

  afterGuiAttached() {
    const { length } = this.#control.value;
    this.#control.focus();
    this.#control.setSelectionRange(this.#isTouched ? length : 0, length);
  }

  isCancelAfterEnd() {
    return !this.#isTouched;
  }

  getValue() {
    return this.#control.value;
  }
}
