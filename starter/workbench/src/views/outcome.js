// What a task has come to, or would come to, and what to do about it.

import { h } from "../dom.js";
import { isFinal, writes } from "../watch.js";
import { icon } from "./icons.js";
import { action, callout, download, figure, pairs, reviseButton, table } from "./parts.js";
import { questions, questionsOf } from "./questions.js";

/** @typedef {import("../store.js").Store} Store */
/** @typedef {import("../watch.js").Watch} Watch */

/** @param {Store} store @param {Watch} watch @param {Task} task */
export function outcome(store, watch, task) {
  const { t } = store;
  if (!isFinal(task)) return task.waiting && callout("info", t.waiting, task.waiting);
  const link = (/** @type {number} */ id) => h("button", { onclick: () => store.open(id) }, t.openTask(`#${id}`));
  if (task.undo_id !== null) {
    const counts = t.doneOf(t.count(task.undone), t.count(writes(task)));
    const isWhole = task.undone >= writes(task);
    return callout(isWhole ? "plain" : "warn", isWhole ? t.undone : t.partlyUndone(counts), null, link(task.undo_id));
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
  if (task.status === "succeeded") return success(store, task);
  if (task.status === "cancelled") {
    const rest = task.input_mode !== "none" && !task.is_job && (task.succeeded > 0 ? t.writtenStays : t.nothingWritten);
    return callout("plain", t.cancelled, task.error?.message ?? rest);
  }
  const kind = store.usableKindOf(task);
  const hasRows = task.failed > 0 && task.total !== null && task.input_mode === "file" && !task.is_job;
  // A file of the failed rows alone would lose those that the task did not come to write.
  const isCutShort = task.processed !== task.total;
  const canSave = hasRows && (!task.input_deleted_at || (task.result_name !== null && !task.has_output && !isCutShort));
  const next = [
    task.has_output && task.result_name !== null && download(store, `/${task.id}/result`, t.download),
    canSave &&
      download(
        store,
        `/${task.id}/result?failed=true&unwritten=${isCutShort}`,
        isCutShort ? t.downloadUnwritten : t.downloadFailed,
      ),
    kind?.input === "file" &&
      h("button", { onclick: () => store.beginAfter(kind, task) }, icon("upload"), t.uploadAgain),
  ];
  const actions = next.some(Boolean) && next;
  if (questionsOf(task).length > 0) return questions(store, task, actions);
  if (task.error) return callout("bad", t.faulted, task.error.message, actions);
  const title = task.is_job ? t.status[task.status] : t.someFailed(t.count(task.failed));
  return callout("warn", title, canSave && (watch.mending?.isEditable ? t.mendHint : t.someFailedHint), actions);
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
      task.input_mode === "receipts" ? t.undone : t.allDone,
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
        h(
          "div.words",
          {},
          h("h2", {}, t.previewTitle),
          h("p.muted", {}, watch.hasChanges ? t.previewOutdated : t.previewLead),
        ),
        h(
          "div.actions",
          {},
          task.actions.includes("cancel") &&
            action(store, "cancel", "", () => store.apply(task.id, "cancel"), t.discard),
          // To confirm would lose what has been changed on the page.
          watch.hasChanges
            ? reviseButton(store, watch, t.checkAgain)
            : store.usableKindOf(task) &&
                action(
                  store,
                  "confirm",
                  "primary",
                  () => store.apply(task.id, "confirm"),
                  icon("check"),
                  t.actions.confirm,
                ),
        ),
      ),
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
