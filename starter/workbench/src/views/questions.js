// What a task asks before it writes: the cells at issue, and a button for each answer.

import { h } from "../dom.js";
import { mappingOf } from "../draft.js";
import { among } from "../text/text.js";
import { willHold } from "../totals.js";
import { action, fieldName, table } from "./parts.js";

/** @typedef {import("../store.js").Store} Store */

/** Those that nobody has answered yet. @param {Task} task */
export const questionsOf = (task) => (task.superseded_by === null && task.error_data?.questions) || [];

/** @param {Store} store @param {Task} task @param {import("../dom.js").Child} otherwise */
export function questions(store, task, otherwise) {
  const { t } = store;
  const isOpen = !task.input_deleted_at && task.created_by === store.me?.id;
  const sequel = task.is_job ? t.stepAsks : willHold(task) ? t.asksLead : t.asksLeadWriting;
  const cell = (/** @type {Question["cells"][0]} */ { item_no, header, value }) =>
    h(
      "tr",
      {},
      h("td.number", {}, String(item_no)),
      h("td", {}, h("bdi", {}, header)),
      h("td", {}, value ? h("bdi", {}, value) : h("em.muted", {}, t.empty)),
    );
  const button = (/** @type {Answer} */ answer) => {
    const name = JSON.stringify(answer);
    const words = [label(store, answer), !willHold(task) && t.andImport];
    return action(store, name, "", () => store.answer(name, task, readingOf(task, answer)), h("span", {}, words));
  };
  const one = (/** @type {Question} */ { message, cells, answers }) =>
    h(
      "div.section.question",
      {},
      h("p.sentence", {}, message),
      cells.length > 0 &&
        h(
          "div.scroll",
          { tabindex: 0, role: "group", "aria-label": message },
          table([t.row, t.column, t.cellValue], cells.map(cell)),
        ),
      isOpen && h("div.actions", {}, answers.map(button)),
    );
  return h(
    "section.card.decision.questions",
    { "aria-label": t.asksTitle },
    h(
      "div.section.spread",
      {},
      h("div.words", {}, h("h2", {}, t.asksTitle), h("p.muted", {}, sequel)),
      otherwise && h("div.actions", {}, otherwise),
    ),
    questionsOf(task).map(one),
  );
}

/** @param {Task} task @param {Answer} answer */
function readingOf(task, { option, value }) {
  return {
    [option]: option === "headers" && !task.is_job ? { ...mappingOf(task), .../** @type {Values} */ (value) } : value,
  };
}

/** @param {Store} store @param {Answer} answer */
function label({ t }, { option, value }) {
  if (option === "accept") return t.goOnAsItIs;
  if (typeof value !== "object") {
    return `${fieldName(t, option)}: ${among(t.choices, String(value)) ?? value}`;
  }
  return Object.entries(value).map(([header, column]) => (column ? t.readAs(header, column) : t.leaveOut(header)));
}
