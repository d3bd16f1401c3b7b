// The buttons for the actions that a task lists.

import { h } from "../dom.js";
import { pending } from "../totals.js";
import { icon } from "./icons.js";
import { action } from "./parts.js";
import { questionsOf } from "./questions.js";

/** @typedef {import("../store.js").Store} Store */

/** A preview has its own buttons to confirm and to cancel. @type {[Action, import("./icons.js").Icon][]} */
const BUTTONS = [
  ["pause", "pause"],
  ["resume", "play"],
  ["cancel", "cross"],
  ["restart", "play"],
  ["retry", "repeat"],
  ["undo", "undo"],
];

/** An import is undone as a whole, by its first task. @param {Store} store @param {Task} task @param {Action} name */
const subject = ({ watch }, task, name) => (name === "undo" && task.earlier ? watch?.first : task);

/** @param {Store} store @param {Task} task */
export function actions(store, task) {
  const { t } = store;
  if (task.hold === "confirmation" || task.superseded_by !== null) return h("div.actions", {});
  // A restart would only meet the same fault in the file, and either would lose what has been changed on the page.
  const isFutile = (/** @type {Action} */ name) =>
    (name === "restart" && Boolean(task.error?.option)) ||
    (["restart", "retry"].includes(name) && questionsOf(task).length > 0) ||
    (["restart", "retry"].includes(name) && store.watch?.hasChanges);
  const shown = BUTTONS.filter(([name]) => subject(store, task, name)?.actions.includes(name) && !isFutile(name));
  const choose = (/** @type {Action} */ name) =>
    name === "undo" || name === "cancel" ? store.set(() => (store.question = name)) : store.apply(task, name);
  const label = (/** @type {Action} */ name) =>
    name === "retry" && pending(task) > 0 ? t.retryUnwritten : t.actions[name];
  const button = (/** @type {typeof BUTTONS[0]} */ [name, sign]) =>
    action(store, name, name === "resume" ? "primary" : "", () => choose(name), icon(sign), label(name));
  return h("div.actions", {}, shown.map(button));
}

/** Asks before what cannot be taken back. @param {Store} store @param {Task} task */
export function question(store, task) {
  const { t, question: name } = store;
  if (!name) return null;
  const consequences = [t.consequences[name], ...(name === "undo" && task.is_job ? [t.undoesImportsOnly] : [])];
  return dialog(t.questions[name], consequences, [t.keep, t.actions[name]], (isYes) =>
    isYes ? store.apply(subject(store, task, name) ?? task, name) : store.set(() => (store.question = null)),
  );
}

/** @param {string} title @param {string[]} texts @param {[string, string]} labels @param {(isYes: boolean) => unknown} answer */
export function dialog(title, texts, [no, yes], answer) {
  const onclose = (/** @type {{ target: HTMLDialogElement }} */ { target }) => answer(target.returnValue === "yes");
  const mounted = (/** @type {HTMLDialogElement} */ dialog) => dialog.showModal();
  return h(
    "dialog.card",
    { "aria-labelledby": "question", onclose, mounted },
    h(
      "form.section",
      { method: "dialog" },
      h("h2", { id: "question" }, title),
      texts.map((text) => h("p.muted", {}, text)),
      h("div.actions", {}, h("button", { value: "no" }, no), h("button.danger", { value: "yes" }, yes)),
    ),
  );
}
