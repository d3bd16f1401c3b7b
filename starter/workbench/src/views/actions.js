// The verbs that fit a task as it stands.

import { h } from "../dom.js";
import { isFinal } from "../watch.js";
import { icon } from "./icons.js";
import { action } from "./parts.js";

/** @typedef {import("../store.js").Store} Store */

/** @param {Store} store @param {Task} task */
export function actions(store, task) {
  const kind = store.kindOf(task);
  const isOpen = task.status === "queued" || task.status === "running";
  const canWrite = isFinal(task) && !task.input_deleted_at && (kind !== undefined || task.input_mode === "receipts");
  const isUndone = [...store.tasks.values()].some((other) => other.link === "undo" && other.parent_id === task.id);
  const hasStopped = task.status === "cancelled" || (task.status === "failed" && task.processed !== task.total);
  const canRestart = hasStopped && kind?.restartable !== false && task.job_id === null && !store.watch?.fix;
  const hasItems = kind?.has_items ?? task.input_mode !== "none";
  /** @type {[Verb, import("./icons.js").Icon, boolean][]} */
  const verbs = [
    ["pause", "pause", isOpen && !task.hold && hasItems],
    ["resume", "play", task.hold === "paused"],
    ["cancel", "cross", isOpen && task.hold !== "confirmation"],
    ["restart", "play", canWrite && canRestart && !isUndone],
    ["retry", "repeat", canWrite && hasItems && task.failed > 0 && task.total !== null && task.decided_at !== null],
    ["undo", "undo", canWrite && task.options.undoable && task.inserted + task.updated > 0 && !isUndone],
  ];
  const choose = (/** @type {Verb} */ verb) =>
    verb === "undo" || verb === "cancel" ? store.set(() => (store.question = verb)) : store.apply(task.id, verb);
  const button = (/** @type {typeof verbs[0]} */ [verb, sign]) =>
    action(store, verb, verb === "resume" ? "primary" : "", () => choose(verb), icon(sign), store.t.verbs[verb]);
  return h("div.actions", {}, verbs.filter(([, , fits]) => fits).map(button));
}

/** Asks before what cannot be taken back. @param {Store} store @param {Task} task */
export function question(store, task) {
  const { t, question: verb } = store;
  if (!verb) return null;
  /** @param {{ target: HTMLDialogElement }} event */
  const onclose = ({ target }) =>
    target.returnValue === "yes" ? store.apply(task.id, verb) : store.set(() => (store.question = null));
  const mounted = (/** @type {HTMLDialogElement} */ dialog) => dialog.showModal();
  return h(
    "dialog.card",
    { "aria-labelledby": "question", onclose, mounted },
    h(
      "form.section",
      { method: "dialog" },
      h("h2", { id: "question" }, t.questions[verb]),
      h("p.muted", {}, t.consequences[verb]),
      h("div.actions", {}, h("button", { value: "no" }, t.keep), h("button.danger", { value: "yes" }, t.verbs[verb])),
    ),
  );
}
