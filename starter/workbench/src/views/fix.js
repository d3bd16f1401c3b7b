// The failed rows, and the tools to fix them.

import { MASK } from "../api.js";
import { h, instead, withValue } from "../dom.js";
import { MOST_ROWS } from "../fixing.js";
import { icon } from "./icons.js";
import { isFinal, pending } from "../totals.js";
import { reviseButton } from "./parts.js";

/** @typedef {import("../store.js").Store} Store */
/** @typedef {import("../fixing.js").Fixing} Fixing */

const MOST_CAUSES = 12;
const MOST_VISIBLE_ROWS = 12;

/** @param {Store} store @param {import("../watch.js").Watch} watch @param {Task} task */
export function fix(store, watch, task) {
  const [{ t }, { fixing }] = [store, watch];
  if (!fixing?.isShown || watch.reading?.movesCells) return null;
  const { edits, rows, isEditable, focus } = fixing;
  const style = `--rows: ${Math.min(MOST_VISIBLE_ROWS, task.failed)}`;
  const mounted = (/** @type {HTMLElement} */ element) => fixing.mount(element);
  const changes = [
    edits.cellCount > 0 && t.cellsChanged(t.count(edits.cellCount)),
    edits.omitted.size > 0 && t.rowsLeftOut(t.count(edits.omitted.size)),
  ];
  return h(
    "section.card.fix",
    { key: fixing, "aria-label": t.failedRows },
    h(
      "div.section",
      {},
      h(
        "div.spread",
        {},
        h("div.words", {}, h("h2", {}, t.failedRows), isEditable && h("p.muted", {}, t.fixLead)),
        isEditable && tools(store, fixing),
      ),
      causes(store, fixing),
      fixing.replacing && replacing(store, fixing, fixing.replacing),
      !fixing.isComplete &&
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
      focus?.header && fixing.takesEdits(focus.row) && editor(store, fixing, focus),
    ),
    isEditable && isFinal(task) && pending(task) > 0 && pendingChoice(store, fixing, task),
    isEditable &&
      h(
        "div.send",
        {},
        h(
          "span.muted.small.changes",
          { role: "status", "aria-busy": String(edits.isSaving) },
          changes.filter(Boolean).join(" · "),
        ),
        edits.size > 0 && h("button", { onclick: () => fixing.change(() => edits.discard()) }, t.discardChanges),
        reviseButton(store, watch, task, t.importFixed),
      ),
  );
}

/** The focused cell in a field of its own, which a finger can reach. @param {Store} store @param {Fixing} fixing @param {NonNullable<Fixing["focus"]>} focus */
function editor({ t }, fixing, { row, header }) {
  const value = fixing.value(row, header);
  // Set only when it changes elsewhere, since a sensitive value is masked as it is typed.
  const key = [row.item_no, header, fixing.changesElsewhere].join();
  const mounted = (/** @type {HTMLTextAreaElement} */ field) => {
    let goesOn = false;
    field.value = value === MASK ? "" : value;
    field.oninput = () => {
      fixing.type(row, header, field.value, goesOn);
      goesOn = true;
    };
  };
  const choices = fixing.columnOf(header)?.choices ?? [];
  const choose = withValue((choice) => fixing.edit([[row, header, choice]]));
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

/** A retry takes the rows that the task did not come to, unless it is told not to. @param {Store} store @param {Fixing} fixing @param {Task} task */
function pendingChoice(store, fixing, task) {
  const [{ t }, count] = [store, store.t.count(pending(task))];
  const choice = (/** @type {boolean} */ onlyFailed, /** @type {string} */ label) => {
    const onchange = () => store.set(() => (fixing.onlyFailed = onlyFailed));
    return h(
      "label",
      {},
      h("input", { type: "radio", name: "pending", checked: fixing.onlyFailed === onlyFailed, onchange }),
      label,
    );
  };
  const choices = [choice(false, t.importPendingToo(count)), choice(true, t.leavePendingOut)];
  return h("div.section", {}, h("fieldset.choices", {}, h("legend", {}, t.pendingRows(count)), choices));
}

/** @param {Store} store @param {Fixing} fixing */
function tools(store, fixing) {
  const [{ t }, { edits, shownRows, isComplete }] = [store, fixing];
  const areOmitted = edits.omitted.size > 0 && shownRows.every((row) => !row.cells || edits.omitted.has(row.item_no));
  const beginReplacing = () => {
    const row = fixing.focus?.row ?? shownRows[0];
    const header = fixing.focus?.header || (fixing.causes.get(fixing.cause) ?? row.problems[0])?.headers[0];
    const chosen = header ?? [...fixing.headers.keys()][0];
    store.set(() => (fixing.replacing = { header: chosen, from: fixing.value(row, chosen), to: "" }));
  };
  const tool = (/** @type {boolean} */ isReady, /** @type {() => unknown} */ act, /** @type {string} */ label) =>
    h("button", { "aria-disabled": !isReady && "true", onclick: () => isReady && act() }, label);
  return h(
    "div.actions",
    {},
    tool(isComplete, beginReplacing, t.replaceValue),
    tool(isComplete, () => fixing.omit(shownRows, !areOmitted), areOmitted ? t.includeShown : t.omitShown),
    tool(edits.canUndo, () => fixing.change(() => edits.undo()), t.undoEdit),
  );
}

/** @param {Store} store @param {Fixing} fixing */
function causes({ t }, fixing) {
  const largest = [...fixing.causes.values()].sort((a, b) => b.rows.length - a.rows.length).slice(0, MOST_CAUSES);
  const chip = (/** @type {{ key: string, label: string, rows: unknown[] }} */ { key, label, rows }) =>
    h(
      "button",
      { "aria-pressed": String(key === fixing.cause), title: label, onclick: () => fixing.showCause(key) },
      h("bdi", {}, label),
      h("span.pill", { class: key ? "bad" : "plain" }, t.count(rows.length)),
    );
  const all = { key: "", label: t.listing.all, rows: fixing.rows };
  return largest.length > 0 && h("div.causes", { role: "group", "aria-label": t.causes }, [all, ...largest].map(chip));
}

/** @param {Store} store @param {Fixing} fixing @param {NonNullable<Fixing["replacing"]>} form */
function replacing(store, fixing, form) {
  const { t } = store;
  const rows = fixing.rowsWith(form.header, form.from);
  const bound = (/** @type {keyof typeof form} */ name) => ({
    value: form[name],
    oninput: withValue((value) => store.set(() => (form[name] = value))),
  });
  const options = (/** @type {string[]} */ values) => values.map((value) => h("option", { value }, value));
  const choices = fixing.columnOf(form.header)?.choices ?? [];
  const close = () => store.set(() => (fixing.replacing = null));
  const replace = () => {
    fixing.edit(rows.map((row) => [row, form.header, form.to]));
    close();
  };
  const to = { ...bound("to"), mounted: (/** @type {HTMLElement} */ control) => control.focus() };
  return h(
    "form.replacing",
    { "aria-label": t.replaceValue, onsubmit: instead(replace) },
    h("label.field", {}, h("span", {}, t.column), h("select", bound("header"), options([...fixing.headers.keys()]))),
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
