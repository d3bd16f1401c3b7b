// A job's steps: each one once, with its tries.

import { h } from "../dom.js";
import { isFinal, whole } from "../totals.js";
import { statusPill } from "./parts.js";
import { taskLink } from "./recent.js";

/** @typedef {import("../store.js").Store} Store */

/** Why a step has failed, or what it has come to. @param {Store} store @param {Task} task */
function summary({ t }, task) {
  const { total, succeeded, failed } = whole({ ...task, superseded_by: null });
  const hasRows = task.input_mode !== "none" && total !== null && isFinal(task);
  const counts = hasRows && [
    `${t.succeeded} ${t.count(succeeded)}`,
    failed > 0 && ` · ${t.someFailed(t.count(failed))}`,
  ];
  const words = task.error?.message ?? counts;
  return words && h("p.muted.small.sentence.summary", {}, words);
}

/** @param {Store} store @param {Task} job @param {Step[]} all */
export function steps(store, job, all) {
  const { t } = store;
  const step = (/** @type {Step} */ { name, title, tries }, /** @type {number} */ index) => {
    const [latest, label] = [tries.at(-1), all.filter((other) => other.title === title).length > 1 ? name : title];
    const isPassed =
      job.status === "succeeded" ||
      job.status === "partial_failed" ||
      all.slice(index).some((later) => later.tries.length > 0);
    const state = isPassed ? t.stepSkipped : isFinal(job) ? t.stepNotReached : t.stepWaiting;
    const earlier = (/** @type {Task} */ task, /** @type {number} */ number) =>
      h(
        "li",
        {},
        h("button.link", { onclick: () => store.open(task.id) }, `${t.tryNumber(t.count(number + 1))} · #${task.id}`),
        statusPill(store, task),
      );
    return h(
      "li",
      {},
      latest
        ? taskLink(store, latest, label)
        : h("div.entry.muted", {}, h("bdi.name", {}, label), h("span.pill.plain", {}, state)),
      latest && summary(store, latest),
      tries.length > 1 && h("ol.tries.small", { "aria-label": t.earlierTries }, tries.slice(0, -1).map(earlier)),
    );
  };
  return h("section.card.section", {}, h("h2", {}, t.steps), h("ol.steps", {}, all.map(step)));
}
