// The control in which a cell of the grid is edited: a list where its column has one, and else a field.

import { MASK } from "./api.js";

/** @typedef {import("ag-grid-community").ICellEditorParams & { choices: string[], label: string }} Params */

export class CellEditor {
  /** @type {HTMLInputElement | HTMLSelectElement} */
  #control = document.createElement("input");
  /** An untouched cell keeps what a field cannot hold, such as a line break or a masked value. */
  #isTouched = false;

  /** @param {Params} params */
  init({ value, eventKey, choices, label, stopEditing }) {
    const typed = eventKey?.length === 1 ? eventKey : eventKey === "Backspace" ? "" : null;
    if (choices.length > 0) {
      this.#control = document.createElement("select");
      this.#control.append(...[...new Set([value, ...choices, ""])].map((choice) => new Option(choice, choice)));
      const starts = (/** @type {string} */ choice) => typed && choice.toLowerCase().startsWith(typed.toLowerCase());
      this.#control.value = choices.find(starts) ?? value;
      this.#isTouched = this.#control.value !== value;
      // The arrow keys change a closed list at each step, so only a choice by pointer ends the edit.
      let isByKey = true;
      this.#control.onpointerdown = () => (isByKey = false);
      this.#control.onkeydown = () => void (isByKey = true);
      this.#control.onchange = () => isByKey || stopEditing();
    } else {
      this.#control.value = typed ?? (value === MASK ? "" : value);
      this.#isTouched = typed !== null;
    }
    this.#control.ariaLabel = label;
    this.#control.oninput = () => (this.#isTouched = true);
  }

  getGui() {
    return this.#control;
  }

  afterGuiAttached() {
    this.#control.focus();
    if (this.#control instanceof HTMLInputElement && !this.#isTouched) this.#control.select();
  }

  isCancelAfterEnd() {
    return !this.#isTouched;
  }

  getValue() {
    return this.#control.value;
  }
}
