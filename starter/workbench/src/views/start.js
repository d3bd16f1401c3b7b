// The form for a new task.

import { h, instead } from "../dom.js";
import { dropZone, field, isExport, optional, sendRow, toggle } from "./fields.js";
import { icon } from "./icons.js";
import { callout, download, heading } from "./parts.js";

/** @typedef {import("../store.js").Store} Store */
/** @typedef {import("../draft.js").Draft} Draft */

/** Parameters that most files do without. */
const RARE = [
  "sheet",
  "entry",
  "encoding",
  "separator",
  "quote",
  "escape",
  "header_row",
  "date_order",
  "date_format",
  "decimal",
  "round",
  "time_zone",
  "null",
  "absent",
  "record",
  "raw",
  "bom",
];
const ICONS = /** @type {const} */ ({ import: "upload", export: "download", job: "job", task: "play" });

/** @param {Store} store */
export function start(store) {
  const { t, draft } = store;
  if (!draft) return noKinds(store);
  const { kind } = draft;
  const takesFile = kind.input === "file";
  // The other reading options are for database dumps, or are asked for only when a file needs them.
  const params = kind.params.filter((param) => !param.reading || RARE.includes(param.name));
  const rare = params.filter((param) => !param.required && RARE.includes(param.name));
  const usual = params.filter((param) => !rare.includes(param));
  const limits = kind.has_items ? /** @type {const} */ (["max_errors", "rate"]) : [];
  const template = `/kinds/${encodeURIComponent(kind.name)}/template?language=${t.language}`;

  return [
    h("header", {}, heading(store, t.newTask), h("p.muted", {}, t.newTaskLead)),
    h(
      "form.card",
      { onsubmit: instead(() => store.submit(draft)) },
      h(
        "fieldset",
        { disabled: draft.sent !== null },
        h(
          "div.section",
          { role: "radiogroup", "aria-label": t.whatToDo },
          h("h2", {}, t.whatToDo),
          h(
            "div.kinds",
            {},
            store.startable.map((each) => kindCard(store, each)),
          ),
        ),
        takesFile &&
          h(
            "div.section",
            {},
            h(
              "div.spread",
              {},
              h("h2", {}, t.file),
              !kind.is_job && download(store, template, t.blankWorkbook, "quiet accent"),
            ),
            dropZone(store, draft),
            draft.corrected && callout("info", t.corrects(`#${draft.corrected.id}`), t.correctsHint),
            draft.isFollowUp && kept(store, draft),
          ),
        (params.length > 0 || kind.has_items) &&
          h(
            "div.section",
            { key: kind.name },
            h("h2", {}, t.options),
            usual.length > 0 &&
              h(
                "div.fields",
                {},
                usual.map((param) => field(store, draft, param)),
              ),
            kind.has_items &&
              h("div.toggles", {}, toggle(store, draft, "confirm"), kind.can_undo && toggle(store, draft, "undoable")),
            rare.length + limits.length > 0 &&
              h(
                "details",
                { open: draft.isFollowUp },
                h("summary", {}, t.moreOptions),
                h(
                  "div.fields",
                  {},
                  rare.map((param) => field(store, draft, param, t.automatic)),
                  limits.map((name) => field(store, draft, optional(name), String(kind.options[name] ?? t.none))),
                ),
              ),
          ),
      ),
      sendRow(store, draft, !takesFile ? t.start : draft.willHold ? t.checkFile : t.importFile),
    ),
  ];
}

/** Says that the options of the earlier task are kept, and shows its mapping. @param {Store} store @param {Draft} draft */
function kept(store, draft) {
  const { t } = store;
  const pair = (/** @type {string[]} */ [header, column]) =>
    h("span.pill.plain", {}, h("bdi", {}, header), ` → ${column || t.leftOut}`);
  const mapping = Object.entries(draft.headers).map(pair);
  const reset = h(
    "button",
    { type: "button", onclick: () => store.begin(draft.kind, draft.corrected) },
    t.resetOptions,
  );
  return callout("plain", t.optionsKept, h("p.chips", {}, mapping), reset);
}

/** @param {Store} store @param {Kind} kind */
function kindCard(store, kind) {
  const sort = kind.is_job ? "job" : kind.input === "file" ? "import" : isExport(kind) ? "export" : "task";
  return h(
    "label.kind",
    {},
    h("input.unseen", {
      type: "radio",
      name: "kind",
      checked: kind === store.draft?.kind,
      onchange: () => store.begin(kind),
    }),
    h("span.badge", {}, icon(ICONS[sort])),
    h("span.words", {}, h("strong", {}, kind.title), h("span.muted.small", {}, store.t.sort[sort])),
  );
}

/** @param {Store} store */
function noKinds(store) {
  const { t, me } = store;
  return h(
    "div.card.welcome",
    {},
    h("span.badge", {}, icon("file")),
    heading(store, t.noKindsTitle),
    h("p.muted", {}, t.noKindsLead),
    h("pre", {}, `[kinds.orders]\ntable = "orders"\nonly = ["sku", "units"]\nallow = [${JSON.stringify(me?.id)}]`),
    h("p.muted", {}, t.noKindsDemo),
    h("pre", {}, "waybill demo"),
  );
}
