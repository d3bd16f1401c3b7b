// The open task.

import { h } from "../dom.js";
import { actions, question } from "./actions.js";
import { columns } from "./columns.js";
import { icon } from "./icons.js";
import { fix } from "./fix.js";
import { outcome, preview } from "./outcome.js";
import { callout, heading, kindTitle, pairs, statusPill, taskTitle } from "./parts.js";
import { progress } from "./progress.js";
import { rows } from "./rows.js";
import { steps } from "./steps.js";

/** @typedef {import("../store.js").Store} Store */

const MOST_LATE = 20;

/** @param {Store} store @param {import("../watch.js").Watch} watch */
export function taskView(store, watch) {
  const [{ t }, { task }] = [store, watch];
  if (watch.error) return callout("bad", watch.error);
  if (!task) return h("p.alone.muted", { role: "status" }, watch.isOffline ? t.reconnecting : t.loading);
  return [
    h(
      "header.spread",
      {},
      h(
        "div.words",
        {},
        h(
          "div.title",
          {},
          heading(store, taskTitle(store, task)),
          h("span", { role: "status" }, statusPill(store, task)),
        ),
        facts(store, task),
      ),
      actions(store, task),
    ),
    watch.isOffline && callout("warn", t.reconnecting),
    watch.isRepeat && callout("warn", t.nothingNew, t.nothingNewHint(t.time(task.created_at))),
    unsent(store, watch.edits),
    progress(store, watch, task),
    outcome(store, watch, task),
    task.notices.length > 0 &&
      callout(
        "plain",
        t.warnings,
        task.notices.map((notice) => h("p.sentence", {}, notice.message)),
      ),
    task.hold === "confirmation" && preview(store, watch, task),
    (task.input_mode === "none" || task.is_job) && pairs(store, t.parameters, task.params),
    task.is_job && steps(store, task, watch.steps),
    fix(store, watch, task),
    columns(store, watch, task),
    rows(store, watch, task),
    question(store, task),
  ];
}

/** The changes that the server does not have, or that came after their rows. @param {Store} store @param {import("../edits.js").Edits} edits */
function unsent(store, edits) {
  const { t } = store;
  const cells = edits.late
    .slice(0, MOST_LATE)
    .map(({ item_no, header }) => h("span.pill.plain", {}, `${t.row} ${item_no} · `, h("bdi", {}, header)));
  const forget = h("button", { onclick: () => store.set(() => edits.forgetLate()) }, t.close);
  return [
    edits.trouble && callout("warn", t.editsNotKept, edits.trouble),
    cells.length > 0 && callout("warn", t.editsTooLate(t.count(edits.late.length)), h("p.chips", {}, cells), forget),
  ];
}

/** @param {Store} store @param {Task} task */
function facts(store, task) {
  const { t, me } = store;
  const [parent, link] = task.link ? [task.parent_id, task.link] : [task.job_id, /** @type {const} */ ("job")];
  const workflow = me?.workflows_url && me.workflows_url + encodeURIComponent(task.workflow_id);
  const all = [
    `#${task.id}`,
    task.input_mode !== "none" && kindTitle(store, task),
    t.time(task.created_at),
    task.execution > 1 && t.attempt(t.count(task.execution)),
    parent !== null && h("button.link", { onclick: () => store.open(parent) }, `${t.linked[link]} #${parent}`),
    workflow && h("a.link", { href: workflow, target: "_blank", rel: "noreferrer" }, t.temporal, icon("outside")),
  ];
  return h(
    "ul.facts.muted",
    {},
    all.map((fact) => fact && h("li", {}, fact)),
  );
}
