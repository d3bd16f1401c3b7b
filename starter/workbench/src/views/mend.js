// The failed rows, and the tools to mend them.

import { MASK } from "../api.js";
import { h, instead, withValue } from "../dom.js";
import { MOST_ROWS } from "../mending.js";
import { icon } from "./icons.js";
import { isFinal, pending } from "../totals.js";
import { reviseButton } from "./parts.js";

/** @typedef {import("../store.js").Store} Store */
/** @typedef {import("../mending.js").Mending} Mending */

const MOST_CAUSES = 12;
const MOST_VISIBLE_ROWS = 12;

/** @param {Store} store @param {import("../watch.js").Watch} watch @param {Task} task */
export function mend(store, watch, task) {
  const [{ t }, { mending }] = [store, watch];
  if (!mending?.isShown || watch.reading?.movesCells) return null;
  const { edits, rows, isEditable, focus } = mending;
  const style = `--rows: ${Math.min(MOST_VISIBLE_ROWS, task.failed)}`;
  const mounted = (/** @type {HTMLElement} */ element) => mending.mount(element);
  const changes = [
    edits.cellCount > 0 && t.cellsChanged(t.count(edits.cellCount)),
    edits.omitted.size > 0 && t.rowsLeftOut(t.count(edits.omitted.size)),
  ];
  return h(
    "section.card.mend",
    { key: mending, "aria-label": t.failedRows },
    h(
      "div.section",
      {},
      h(
        "div.spread",
        {},
        h("div.words", {}, h("h2", {}, t.failedRows), isEditable && h("p.muted", {}, t.mendLead)),
        isEditable && tools(store, mending),
      ),
      causes(store, mending),
      mending.replacing && replacing(store, mending, mending.replacing),
      !mending.isComplete &&
        h("p.muted.small", { role: "status" }, t.loadingRows(t.doneOf(t.count(rows.length), t.count(task.failed)))),
      task.failed > MOST_ROWS && h("p.muted.small", {}, t.firstFailedRows(t.count(MOST_ROWS))),
    ),
    rows.length > 0 && h("div.grid.ag-theme-waybill", { key: t.language, style, foreign: true, mounted }),
    h(
      "div.focused",
      { class: focus && "open" },
      h(
        "p.why.reason",
        { role: "status" },
        focus ? [icon("alert"), h("bdi", {}, focus.row.message)] : h("span.muted", {}, isEditable ? t.gridKeys : ""),
      ),
      focus?.header && mending.takesEdits(focus.row) && editor(store, mending, focus),
    ),
    isEditable && isFinal(task) && pending(task) > 0 && pendingChoice(store, mending, task),
    isEditable &&
      h(
        "div.send",
        {},
        h(
          "span.muted.small.changes",
          { role: "status", "aria-busy": String(edits.isSaving) },
          changes.filter(Boolean).join(" · "),
        ),
        edits.size > 0 && h("button", { onclick: () => mending.change(() => edits.discard()) }, t.discardChanges),
        reviseButton(store, watch, task, t.importMended),
      ),
  );
}

/** The focused cell in a field of its own, which a finger can reach. @param {Store} store @param {Mending} mending @param {NonNullable<Mending["focus"]>} focus */
function editor({ t }, mending, { row, header }) {
  const value = mending.value(row, header);
  // Set only when it changes elsewhere, since a sensitive value is masked as it is typed.
  const key = [row.item_no, header, mending.changesElsewhere].join();
  const mounted = (/** @type {HTMLTextAreaElement} */ field) => {
    let goesOn = false;
    field.value = value === MASK ? "" : value;
    field.oninput = () => {
      mending.type(row, header, field.value, goesOn);
      goesOn = true;
    };
  };
  const choices = mending.columnOf(header)?.choices ?? [];
  const choose = withValue((choice) => mending.edit([[row, header, choice]]));
  const option = (/** @type {string} */ choice) => h("option", { value: choice }, choice);
  return h(
    "div.editor",
    {},
    h(
      "label.field",
      {},
      h("span", {}, h("bdi", {}, header), ` · ${t.row} ${row.item_no}`),
      h("textarea", { key, mounted, rows: Math.min(4, value.split("\n").length), placeholder: value === MASK && MASK }),
    ),
    choices.length > 0 &&
      h(
        "label.field",
        {},
        h("span", {}, t.allowedValues),
        h(
          "select",
          { value: choices.includes(value) ? value : "", onchange: choose },
          h("option", { value: "", disabled: true }, t.choose),
          choices.map(option),
        ),
      ),
  );
}

/** A retry takes the rows that the task did not come to, unless it is told not to. @param {Store} store @param {Mending} mending @param {Task} task */
function pendingChoice(store, mending, task) {
  const [{ t }, count] = [store, store.t.count(pending(task))];
  const choice = (/** @type {boolean} */ onlyFailed, /** @type {string} */ label) => {
    const onchange = () => store.set(() => (mending.onlyFailed = onlyFailed));
    return h(
      "label",
      {},
      h("input", { type: "radio", name: "pending", checked: mending.onlyFailed === onlyFailed, onchange }),
      label,
    );
  };
  const choices = [choice(false, t.importPendingToo(count)), choice(true, t.leavePendingOut)];
  return h("div.section", {}, h("fieldset.choices", {}, h("legend", {}, t.pendingRows(count)), choices));
}

/** @param {Store} store @param {Mending} mending */
function tools(store, mending) {
  const [{ t }, { edits, shownRows, isComplete }] = [store, mending];
  const areOmitted = edits.omitted.size > 0 && shownRows.every((row) => !row.cells || edits.omitted.has(row.item_no));
  const beginReplacing = () => {
    const row = mending.focus?.row ?? shownRows[0];
    const header = mending.focus?.header || (mending.causes.get(mending.cause) ?? row.problems[0])?.headers[0];
    const chosen = header ?? [...mending.headers.keys()][0];
    store.set(() => (mending.replacing = { header: chosen, from: mending.value(row, chosen), to: "" }));
  };
  const tool = (/** @type {boolean} */ isReady, /** @type {() => unknown} */ act, /** @type {string} */ label) =>
    h("button", { "aria-disabled": !isReady && "true", onclick: () => isReady && act() }, label);
  return h(
    "div.actions",
    {},
    tool(isComplete, beginReplacing, t.replaceValue),
    tool(isComplete, () => mending.omit(shownRows, !areOmitted), areOmitted ? t.includeShown : t.omitShown),
    tool(edits.canUndo, () => mending.change(() => edits.undo()), t.undoEdit),
  );
}

/** @param {Store} store @param {Mending} mending */
function causes({ t }, mending) {
  const largest = [...mending.causes.values()].sort((a, b) => b.rows.length - a.rows.length).slice(0, MOST_CAUSES);
  const chip = (/** @type {{ key: string, label: string, rows: unknown[] }} */ { key, label, rows }) =>
    h(
      "button",
      { "aria-pressed": String(key === mending.cause), title: label, onclick: () => mending.showCause(key) },
      h("bdi", {}, label),
      h("span.pill", { class: key ? "bad" : "plain" }, t.count(rows.length)),
    );
  const all = { key: "", label: t.listing.all, rows: mending.rows };
  return largest.length > 0 && h("div.causes", { role: "group", "aria-label": t.causes }, [all, ...largest].map(chip));
}

/** @param {Store} store @param {Mending} mending @param {NonNullable<Mending["replacing"]>} form */
function replacing(store, mending, form) {
  const { t } = store;
  const rows = mending.rowsWith(form.header, form.from);
  const bound = (/** @type {keyof typeof form} */ name) => ({
    value: form[name],
    oninput: withValue((value) => store.set(() => (form[name] = value))),
  });
  const options = (/** @type {string[]} */ values) => values.map((value) => h("option", { value }, value));
  const choices = mending.columnOf(form.header)?.choices ?? [];
  const close = () => store.set(() => (mending.replacing = null));
  const replace = () => {
    mending.edit(rows.map((row) => [row, form.header, form.to]));
    close();
  };
  const to = { ...bound("to"), mounted: (/** @type {HTMLElement} */ control) => control.focus() };
  return h(
    "form.replacing",
    { "aria-label": t.replaceValue, onsubmit: instead(replace) },
    h("label.field", {}, h("span", {}, t.column), h("select", bound("header"), options([...mending.headers.keys()]))),
    h("label.field", {}, h("span", {}, t.replaceFrom), h("input", bound("from"))),
    h(
      "label.field",
      {},
      h("span", {}, t.replaceTo),
      choices.length > 0 ? h("select", to, options(["", ...choices])) : h("input", to),
    ),
    h(
      "div.actions",
      {},
      h("button", { type: "button", onclick: close }, t.close),
      h("button.primary", { "aria-disabled": rows.length === 0 && "true" }, t.replaceCount(t.count(rows.length))),
    ),
  );
}
