// What a task has come to, or would come to, and what to do about it.

import { h } from "../dom.js";
import { isFinal } from "../watch.js";
import { icon } from "./icons.js";
import { action, callout, download, figure, table, told } from "./parts.js";

/** @typedef {import("../store.js").Store} Store */

/** @param {Store} store @param {Task} task */
export function outcome(store, task) {
  const { t } = store;
  if (!isFinal(task)) return task.waiting && callout("info", t.waiting, task.waiting);
  const kind = store.kindOf(task);
  const path = `/${task.id}/result`;
  const hasFailedRows = task.failed > 0 && task.total !== null && task.input_mode === "file";
  const next = [
    hasFailedRows &&
      (!task.input_deleted_at || task.result_name !== null) &&
      download(store, path, t.downloadFailed, "primary"),
    kind?.input === "file" && h("button", { onclick: () => store.begin(kind) }, icon("upload"), t.uploadAgain),
  ];
  if (task.status === "cancelled") {
    const rest = task.input_mode !== "none" && (task.succeeded > 0 ? t.writtenStays : t.nothingWritten);
    return callout("plain", t.cancelled, task.error?.message ?? rest);
  }
  if (task.error) return callout("bad", t.faulted, told(store, task.error), next.some(Boolean) && next);
  if (task.status !== "succeeded") {
    const title = task.is_job ? t.status[task.status] : t.someFailed(t.count(task.failed));
    return callout("warn", title, hasFailedRows && t.someFailedHint, hasFailedRows && next);
  }
  if (task.result_name)
    return callout("good", t.allDone, h("bdi", {}, task.result_name), download(store, path, t.download, "primary"));
  const result = task.result !== null && h("pre", {}, JSON.stringify(task.result, null, 2));
  return callout("good", task.input_mode === "receipts" ? t.undone : t.allDone, result);
}

/** @param {Store} store @param {Task} task */
export function preview(store, task) {
  const { t } = store;
  const { insert = 0, update = 0, unchanged = 0, fail = 0, changes = [] } = task.preview ?? {};
  const { delete: remove = 0, create = 0 } = task.preview ?? {};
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
        h("div.words", {}, h("h2", {}, t.previewTitle), h("p.muted", {}, t.previewLead)),
        h(
          "div.actions",
          {},
          action(store, "cancel", "", () => store.apply(task.id, "cancel"), t.discard),
          store.kindOf(task) &&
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
        figure(t.preview.fail, t.count(fail), fail > 0 && "bad"),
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
