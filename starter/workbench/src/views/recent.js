// The list of the user's tasks, and its filters.

import { h, withValue } from "../dom.js";
import { SORTS, STATUSES } from "../listing.js";
import { feedList } from "./feeds.js";
import { action, kindTitle, statusPill, tabs, taskTitle } from "./parts.js";

/** @typedef {import("../store.js").Store} Store */

/** @param {Store} store */
export function recent(store) {
  const { t, listing } = store;
  const tasks = (listing.ids ?? []).flatMap((id) => store.tasks.get(id) ?? []);
  const names = /** @type {(keyof typeof SORTS)[]} */ (Object.keys(SORTS));
  const showEveryones = () => listing.narrow(() => (listing.isEveryones = !listing.isEveryones));
  return h(
    "nav.recent",
    { "aria-label": t.recent },
    feedList(store),
    tabs(
      names.map((name) => [name, t.listing[name]]),
      listing.sort,
      (name) => listing.narrow(() => (listing.sort = name)),
    ),
    filters(store),
    store.me?.is_reader &&
      h(
        "label.toggle",
        {},
        h("input", { type: "checkbox", role: "switch", checked: listing.isEveryones, onchange: showEveryones }),
        h("span", {}, t.everyones),
      ),
    tasks.length > 0
      ? h(
          "ul",
          {},
          tasks.map((task) => h("li", {}, taskLink(store, task))),
        )
      : h("p.none.muted", {}, !listing.ids ? t.loading : listing.isFiltered ? t.noMatches : t.noTasks),
    listing.hasOlder && action(store, "older", "quiet", () => listing.showOlder(), t.showOlder),
  );
}

/** @param {Store} store */
function filters({ t, listing, kinds }) {
  const { filters } = listing;
  const bound = (/** @type {keyof typeof filters} */ name) => ({
    value: filters[name],
    oninput: withValue((value) => listing.narrow(() => (filters[name] = value))),
  });
  const options = kinds.map(({ name, title }) => h("option", { value: name }, title));
  const statuses = /** @type {(keyof typeof STATUSES)[]} */ (Object.keys(STATUSES));
  const status = (/** @type {keyof typeof STATUSES} */ name) => {
    const onchange = () => listing.narrow(() => listing.statuses.delete(name) || listing.statuses.add(name));
    const box = h("input", { type: "checkbox", checked: listing.statuses.has(name), onchange });
    return h("label", {}, box, name === "open" ? t.unfinished : t.status[name]);
  };
  const controls = {
    kind: h("select", bound("kind"), h("option", { value: "" }, t.listing.all), options),
    from: h("input", { type: "date", ...bound("from") }),
    to: h("input", { type: "date", ...bound("to") }),
  };
  const names = /** @type {(keyof typeof controls)[]} */ (Object.keys(controls));
  const set = names.filter((name) => filters[name]).length + listing.statuses.size;
  return [
    h("input", { type: "search", "aria-label": t.search, placeholder: t.search, ...bound("search") }),
    h(
      "details",
      {},
      h("summary", {}, t.moreFilters, set > 0 && ` · ${set}`),
      h(
        "div.filters",
        {},
        names.map((name) => h("label.field", {}, h("span", {}, t.filterNames[name]), controls[name])),
        h("fieldset.choices", {}, h("legend", {}, t.filterNames.status), statuses.map(status)),
      ),
    ),
  ];
}

/** @param {Store} store @param {Task} task */
export function taskLink(store, task, title = taskTitle(store, task)) {
  const kind = kindTitle(store, task);
  return h(
    "button.entry",
    { "aria-current": task.id === store.watch?.id && "true", onclick: () => store.open(task.id) },
    h("bdi.name", { title }, title),
    statusPill(store, task),
    h(
      "span.muted.small",
      {},
      `#${task.id}`,
      kind !== title && ` · ${kind}`,
      task.created_by !== store.me?.id && ` · ${task.created_by}`,
    ),
    h("time.muted.small", { datetime: task.created_at }, store.t.when(task.created_at)),
  );
}
