// The five phases, the three counts, and the pace.

import { h } from "../dom.js";
import { OUTCOMES, isFinal } from "../totals.js";
import { measure } from "../watch.js";
import { icon } from "./icons.js";
import { figure, meter } from "./parts.js";

/** @typedef {import("../store.js").Store} Store */
/** @typedef {import("../watch.js").Watch} Watch */

const PHASES = /** @type {const} */ (["uploading", "validating", "deciding", "processing", "summarizing"]);

/** With the counts of the whole import. @param {Store} store @param {Watch} watch @param {Task} own */
export function progress(store, watch, own) {
  const [{ t }, task] = [store, watch.totals(own)];
  const hasRows = task.is_job ? task.total !== null : store.hasItems(task);
  if (!hasRows) return !isFinal(task) && h("section.card.section", {}, pace(store, watch, task));
  const hasCounts = task.hold !== "confirmation" && (task.total !== null || !isFinal(task) || task.succeeded > 0);
  return h(
    "section.card",
    { "aria-label": t.progress },
    !task.is_job && phases(store, own),
    hasCounts &&
      h(
        "div.section",
        {},
        h(
          "dl.figures",
          {},
          figure(t.total, task.total === null ? "–" : t.count(task.total)),
          figure(t.succeeded, t.count(task.succeeded), task.succeeded > 0 && "good"),
          figure(t.failed, t.count(task.failed), task.failed > 0 && "bad"),
        ),
        pace(store, watch, task),
      ),
  );
}

/** @param {Store} store @param {Task} task */
function phases({ t }, task) {
  const hasFinished = isFinal(task) && task.status !== "cancelled" && !task.error;
  // A queued task's upload is complete.
  const at = hasFinished
    ? PHASES.length
    : Math.max(
        1,
        PHASES.findIndex((phase) => phase === task.phase),
      );
  const here =
    task.status === "failed"
      ? "broken"
      : isFinal(task)
        ? "stopped"
        : task.hold || task.status === "queued"
          ? "held"
          : "active";
  const phase = (/** @type {typeof PHASES[number]} */ name, /** @type {number} */ index) => {
    const mark = index < at ? icon("check") : index === at && isFinal(task) ? icon("cross") : String(index + 1);
    return h(
      "li",
      { class: index < at ? "passed" : index === at && here, "aria-current": index === at && "step" },
      h("span.mark", {}, mark),
      h("span", {}, t.phases[name]),
    );
  };
  return h("ol.phases.section", {}, PHASES.map(phase));
}

/** @param {Store} store @param {Watch} watch @param {Task} task */
function pace({ t }, watch, task) {
  const [done, total] = task.total === null && isFinal(task) ? [task.succeeded, task.succeeded] : measure(task);
  const now = isFinal(task) || task.hold ? null : watch.pace;
  const failed = task.progress_total === null ? task.failed : 0;
  const outcomes = OUTCOMES.filter((name) => task[name] > 0 && task.input_mode !== "receipts");
  // The time of a task that waited for a person says nothing about the work.
  const from = task.options.confirm ? task.decided_at : task.started_at;
  const took =
    task.finished_at && from && task.execution === 1 && (Date.parse(task.finished_at) - Date.parse(from)) / 1000;
  const soFar =
    total !== null
      ? t.doneOf(t.count(done), t.count(total))
      : done > 0
        ? t.readSoFar(t.count(done))
        : t.status[task.status];
  const left =
    isFinal(task) && outcomes.length > 0
      ? outcomes.map((name) => `${t.outcomes[name]} ${t.count(task[name])}`)
      : [soFar];
  const right = [
    watch.stalledFor && t.stalled(t.span(Math.round(watch.stalledFor))),
    now && t.rate(t.count(Math.ceil(now.rate))),
    now?.left && t.left(t.span(Math.ceil(now.left))),
    took && t.took(t.span(Math.max(took, 0.1))),
  ];
  const share = (/** @type {number} */ count) => count / (total || 1);
  return h(
    "div.pace",
    {},
    meter(
      t.progress,
      total === null
        ? []
        : [
            [share(done - failed), isFinal(task) ? "good" : "info"],
            [share(failed), "bad"],
          ],
    ),
    h(
      "div.spread.muted.small",
      {},
      [left, right].map((side) => h("span", {}, side.filter(Boolean).join(" · "))),
    ),
  );
}
