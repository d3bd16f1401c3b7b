// A task's receipts, a page at a time.

import { h, withValue } from "../dom.js";
import { among } from "../text/text.js";
import { isFinal } from "../totals.js";
import { icon } from "./icons.js";
import { download, table, tabs } from "./parts.js";

/** @typedef {import("../store.js").Store} Store */

/** @param {Store} store @param {import("../watch.js").Watch} watch @param {Task} task */
export function rows(store, watch, task) {
  const [{ t }, { filter, rows: page }] = [store, watch];
  if (!filter || !page || page.total === 0) return null;
  const pages = Math.ceil(page.total / page.page_size);
  const turn = (/** @type {number} */ to) => watch.show(filter, Math.min(Math.max(Math.trunc(to) || 1, 1), pages));
  const arrow = (/** @type {"back" | "forward"} */ sign, /** @type {string} */ label, /** @type {number} */ to) =>
    h(
      "button.square",
      { "aria-label": label, "aria-disabled": (to < 1 || to > pages) && "true", onclick: () => turn(to) },
      icon(sign),
    );
  const canSave = task.input_mode === "file" && !task.input_deleted_at && (isFinal(task) || task.hold !== null);
  // The page's number is set only when it changes, so that live updates leave a half-typed one alone.
  const mounted = (/** @type {HTMLInputElement} */ input) => (input.value = String(page.page));
  const onchange = withValue((typed) => turn(Number(typed)));
  const first = (page.page - 1) * page.page_size + 1;
  return h(
    "section.card.rows",
    { "aria-label": t.rows },
    h(
      "div.spread",
      {},
      tabs(
        watch.filters.map(([name, count]) => [
          name,
          [name === "missing" ? removal(store, task) : t.filters[name], h("span.muted", {}, t.count(count))],
        ]),
        filter,
        (name) => watch.show(name, 1),
      ),
      canSave && download(store, `/${task.id}/result?all=true`, t.downloadAll, "quiet accent"),
    ),
    table(
      [t.row, t.item, t.verdict],
      page.details.map((detail) => row(store, detail)),
    ),
    pages > 1 &&
      h(
        "div.spread.pager",
        {},
        h(
          "span.muted.small",
          {},
          t.doneOf(`${t.count(first)}–${t.count(first + page.details.length - 1)}`, t.count(page.total)),
        ),
        h(
          "div.actions",
          {},
          arrow("back", t.previous, page.page - 1),
          h("input", { key: page.page, type: "number", min: 1, max: pages, "aria-label": t.page, mounted, onchange }),
          h("span.muted.small", {}, t.ofPages(t.count(pages))),
          arrow("forward", t.next, page.page + 1),
        ),
      ),
  );
}

/** @param {Store} store @param {Detail} detail */
function row(store, detail) {
  const { item_no, item_name, source_location, display_data, result_type, result_id } = detail;
  const words = among(store.t.locations, source_location) ?? source_location;
  const location = source_location === `row ${item_no}` ? null : words;
  const result =
    result_id !== null && h("div.muted.small", {}, h("bdi", {}, [result_type, result_id].filter(Boolean).join(" ")));
  return h(
    "tr",
    {},
    h("td.number", {}, String(item_no)),
    h(
      "td",
      {},
      h("bdi.name", {}, item_name),
      location && h("bdi.muted.small.location", {}, location),
      display_data && h("div.data.small", {}, cells(display_data)),
    ),
    h("td", {}, verdict(store, detail), result),
  );
}

/** @param {Store} store @param {Detail} detail */
function verdict(store, { status, outcome, message, problems, source_location }) {
  const { t, watch } = store;
  if (status === "failed") return h("span.reason", {}, icon("alert"), h("bdi", {}, message));
  if (problems.some(({ code }) => code === "left_out")) return h("span.pill.plain", {}, t.outcomes.filtered);
  if (!outcome && watch?.task && source_location === "not in the file")
    return h("span.pill.bad", {}, removal(store, watch.task));
  if (status === "pending") return h("span.pill.plain", {}, t.filters.pending);
  if (!outcome) return h("span.pill.info", {}, t.filters.ready);
  if (watch?.task?.input_mode === "receipts") return h("span.pill.good", {}, t.filters.written);
  return h(
    "span.pill",
    { class: { inserted: "good", updated: "info", deleted: "info", unchanged: "plain", filtered: "plain" }[outcome] },
    t.outcomes[outcome],
  );
}

/** What a sync does to the stored rows that its file lacks. @param {Store} store @param {Task} task */
const removal = ({ t }, { preview }) =>
  !preview ? t.filters.missing : preview.delete > 0 ? t.preview.delete : t.toMark;

/** A table import's display data is `Header="value", …`, which is set out as pairs. Any other stays as it is. @param {string} data */
function cells(data) {
  const pairs = [...data.matchAll(/([^="]+)="([^"]*)"(?:, |$)/gy)];
  if (pairs.map(([whole]) => whole).join("") !== data) return h("bdi.muted", {}, data);
  return pairs.map(([, header, value]) => h("span", {}, h("bdi.muted", {}, header), " ", h("bdi", {}, value)));
}
