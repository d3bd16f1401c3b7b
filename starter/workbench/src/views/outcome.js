// What a task has come to, or would come to, and what to do about it.

import { h } from "../dom.js";
import { isFinal, writes } from "../totals.js";
import { icon } from "./icons.js";
import { action, callout, download, figure, pairs, reviseButton, table } from "./parts.js";
import { questions, questionsOf } from "./questions.js";

/** @typedef {import("../store.js").Store} Store */
/** @typedef {import("../watch.js").Watch} Watch */

/** @param {Store} store @param {number} id */
const opener = (store, id) => h("button", { onclick: () => store.open(id) }, store.t.openTask(`#${id}`));

/** The last step of a job whose latest task is like this. @param {Watch} watch @param {(task: Task) => unknown} fits */
function lastStep({ steps }, fits) {
  const latest = steps.flatMap(({ title, tries }) => tries.slice(-1).map((task) => ({ title, task })));
  return latest.findLast(({ task }) => fits(task));
}

/** @param {Store} store @param {Watch} watch @param {Task} task */
export function outcome(store, watch, task) {
  const [{ t }, all] = [store, watch.totals(task)];
  const link = (/** @type {number} */ id) => opener(store, id);
  const held = lastStep(watch, ({ hold }) => hold === "confirmation");
  if (held) return callout("info", t.stepHolds(held.title), null, link(held.task.id));
  if (!isFinal(task)) return task.waiting && callout("info", t.waiting, task.waiting);
  if (all.undo_id !== null && task.superseded_by === null) {
    const isWhole = all.undone >= writes(all);
    const title = isWhole ? t.undone : t.takenBack(t.doneOf(t.count(all.undone), t.count(writes(all))));
    return callout(isWhole ? "plain" : "warn", title, null, link(all.undo_id));
  }
  if (task.superseded_by !== null) return callout("plain", t.superseded, task.error?.message, link(task.superseded_by));
  const hasExpired = task.input_deleted_at !== null && task.input_mode !== "none";
  return [
    ending(store, watch, task),
    hasExpired && callout("plain", t.expired(t.time(task.input_deleted_at ?? "")), t.expiredHint),
  ];
}

/** @param {Store} store @param {Watch} watch @param {Task} task */
function ending(store, watch, task) {
  const { t } = store;
  const all = watch.totals(task);
  if (task.status === "succeeded") return success(store, all);
  if (task.status === "cancelled") {
    const rest = task.input_mode !== "none" && !task.is_job && (all.succeeded > 0 ? t.writtenStays : t.nothingWritten);
    return callout("plain", t.cancelled, task.error?.message ?? rest);
  }
  const kind = store.usableKindOf(task);
  const hasRows = task.failed > 0 && task.total !== null && task.input_mode === "file" && !task.is_job;
  // A file of the failed rows alone would lose those that the task did not come to write.
  const isCutShort = task.processed !== task.total;
  const canSave = hasRows && (!task.input_deleted_at || (task.result_name !== null && !task.has_output));
  // Once the input has expired, only the stored file of failed rows is left.
  const withPending = isCutShort && !task.input_deleted_at;
  const next = [
    task.has_output && task.result_name !== null && download(store, `/${task.id}/result`, t.download),
    canSave &&
      download(
        store,
        `/${task.id}/result?failed=true&unwritten=${withPending}`,
        withPending ? t.downloadUnwritten : t.downloadFailed,
      ),
    kind?.input === "file" &&
      task.step === null &&
      h("button", { onclick: () => store.beginAfter(kind, task) }, icon("upload"), t.uploadAgain),
  ];
  const actions = next.some(Boolean) && next;
  if (questionsOf(task).length > 0) return questions(store, task, actions);
  const isStopped = task.error?.code === "step_failed";
  const step = (isStopped || !task.error) && lastStep(watch, ({ status }) => status.endsWith("failed"));
  if (step) {
    const { error, failed, id } = step.task;
    const cause = error?.message ?? (step.task.input_mode === "none" ? null : t.someFailed(t.count(failed)));
    return callout(isStopped ? "bad" : "warn", t.stepFailed(step.title, isStopped), cause, [opener(store, id), next]);
  }
  if (task.error && !isStopped) return callout("bad", t.faulted, task.error.message, actions);
  if (task.is_job) return watch.steps.length > 0 && callout("plain", isStopped ? t.stepFixedGoOn : t.stepFixed);
  const title = (task.input_mode === "receipts" ? t.someStay : t.someFailed)(t.count(task.failed));
  return callout("warn", title, canSave && (watch.fixing?.isEditable ? t.fixHint : t.someFailedHint), actions);
}

/** @param {Store} store @param {Task} task */
function success(store, task) {
  const { t } = store;
  const result = typeof task.result === "object" ? (task.result ?? {}) : { [t.verdict]: task.result };
  const rows =
    "rows" in result && "format" in result && typeof result.rows === "number" ? t.rowCount(t.count(result.rows)) : null;
  const file = task.result_name ? h("bdi", {}, task.result_name) : rows && t.resultExpired;
  const saving = task.result_name && download(store, `/${task.id}/result`, t.download, "primary");
  return [
    callout(
      "good",
      task.input_mode === "receipts" ? t.takenBack(t.count(task.succeeded)) : t.allDone,
      file && [rows && `${rows} · `, file],
      saving,
    ),
    !rows && pairs(store, t.verdict, result),
  ];
}

/** @param {Store} store @param {Watch} watch @param {Task} task */
export function preview(store, watch, task) {
  const { t } = store;
  const { insert = 0, update = 0, unchanged = 0, fail = 0, changes = [] } = task.preview ?? {};
  const { delete: remove = 0, create = 0, missing = 0, missing_keys: keys = [], filter = 0 } = task.preview ?? {};
  const written = task.earlier?.succeeded ?? 0;
  const lead = !task.preview ? t.previewUnknown : written > 0 ? t.previewOfRest(t.count(written)) : t.previewLead;
  const value = (/** @type {string} */ tag, /** @type {string | null} */ text) =>
    h("td", {}, text === null ? h("em.muted", {}, t.empty) : h(tag, {}, h("bdi", {}, text)));
  const change = (/** @type {Change} */ { item_no, item_name, field, old, new: next }) =>
    h(
      "tr",
      {},
      h("td.number", {}, String(item_no)),
      h("td", {}, h("bdi", {}, item_name)),
      h("td", {}, field),
      value("del", old),
      value("ins", next),
    );
  return h(
    "section.card.decision",
    {},
    h(
      "div.section",
      {},
      h(
        "div.spread",
        {},
        h("div.words", {}, h("h2", {}, t.previewTitle), h("p.muted", {}, watch.hasChanges ? t.previewOutdated : lead)),
        h(
          "div.actions",
          {},
          task.actions.includes("cancel") && action(store, "cancel", "", () => store.apply(task, "cancel"), t.discard),
          watch.edits.size > 0 &&
            !watch.fixing &&
            h("button", { onclick: () => store.set(() => watch.edits.discard()) }, t.discardChanges),
          // To confirm would lose what has been changed on the page.
          watch.hasChanges
            ? reviseButton(store, watch, task, t.checkAgain)
            : task.actions.includes("confirm") &&
                action(
                  store,
                  "confirm",
                  "primary",
                  () => store.apply(task, "confirm"),
                  icon("check"),
                  task.preview ? t.actions.confirm : t.confirmAndRun,
                ),
        ),
      ),
      task.preview &&
        h(
          "dl.figures",
          {},
          figure(t.preview.insert, t.count(insert), insert > 0 && "good"),
          figure(t.preview.update, t.count(update), update > 0 && "info"),
          remove > 0 && figure(t.preview.delete, t.count(remove), "bad"),
          create > 0 && figure(t.preview.create, t.count(create), "info"),
          figure(t.preview.unchanged, t.count(unchanged)),
          filter > 0 && figure(t.preview.filter, t.count(filter)),
          figure(t.preview.fail, t.count(fail), fail > 0 && "bad"),
        ),
      (task.preview?.children ?? []).map((child) => [
        h("h3.muted.small", {}, h("bdi", {}, child.name)),
        h(
          "dl.figures",
          {},
          figure(t.preview.insert, t.count(child.insert), child.insert > 0 && "good"),
          figure(t.preview.update, t.count(child.update), child.update > 0 && "info"),
          figure(t.preview.delete, t.count(child.delete), child.delete > 0 && "bad"),
          figure(t.preview.unchanged, t.count(child.unchanged)),
        ),
      ]),
      missing > 0 && h("h3.muted.small", {}, (remove > 0 ? t.missingDeleted : t.missingMarked)(t.count(missing))),
      missing > 0 &&
        h(
          "p.chips.missing",
          {},
          keys.map((key) => h("del", {}, h("bdi", {}, key))),
          missing > keys.length && t.andMore(t.count(missing - keys.length)),
        ),
      changes.length > 0 && h("h3.muted.small.sample", {}, t.changes),
    ),
    changes.length > 0 &&
      h(
        "div.scroll",
        { tabindex: 0, role: "group", "aria-label": t.changes },
        table([t.row, t.item, t.column, t.before, t.after], changes.map(change)),
      ),
  );
}
