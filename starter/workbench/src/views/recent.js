// The list of the user's tasks.

import { h } from "../dom.js";
import { action, kindTitle, statusPill, tabs, taskTitle } from "./parts.js";

/** @typedef {import("../store.js").Store} Store */

/** @type {Record<Store["listing"], (task: Task) => boolean>} */
const LISTINGS = {
  all: () => true,
  imports: (task) => task.input_mode !== "none",
  exports: (task) => task.input_mode === "none" && !task.is_job,
};

/** @param {Store} store */
export function recent(store) {
  const { t } = store;
  const tasks = [...store.tasks.values()].filter(LISTINGS[store.listing]).sort((a, b) => b.id - a.id);
  const names = /** @type {Store["listing"][]} */ (Object.keys(LISTINGS));
  return h(
    "nav.recent",
    { "aria-label": t.recent },
    h(
      "div.spread",
      {},
      h("h2", {}, t.recent),
      tabs(
        names.map((name) => [name, t.listing[name]]),
        store.listing,
        (name) => store.set(() => (store.listing = name)),
      ),
    ),
    tasks.length > 0
      ? h(
          "ul",
          {},
          tasks.map((task) => taskLink(store, task)),
        )
      : h("p.none.muted", {}, t.noTasks),
    store.older !== null && action(store, "older", "quiet", () => store.showOlder(), t.showOlder),
  );
}

/** @param {Store} store @param {Task} task */
export function taskLink(store, task, title = taskTitle(store, task)) {
  const kind = kindTitle(store, task);
  return h(
    "li",
    {},
    h(
      "button.entry",
      { "aria-current": task.id === store.watch?.id && "true", onclick: () => store.open(task.id) },
      h("bdi.name", { title }, title),
      statusPill(store, task),
      h("span.muted.small", {}, `#${task.id}`, kind !== title && ` · ${kind}`),
      h("time.muted.small", { datetime: task.created_at }, store.t.when(task.created_at)),
    ),
  );
}
