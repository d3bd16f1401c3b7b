// All that the workbench knows, and what its user can do.

import { Refusal } from "./api.js";
import { Draft } from "./draft.js";
import { text } from "./text/text.js";
import { Watch, isFinal } from "./watch.js";

const LISTED = 20;

/**
 * @typedef {object} Host
 * @property {() => void} changed
 * @property {(name: "open" | "ended" | "unauthorized", detail: unknown) => void} tell
 */

export class Store {
  t = text("en");
  /** @type {Caller | null} */
  me = null;
  /** @type {Kind[]} */
  kinds = [];
  /** @type {Map<number, Task>} */
  tasks = new Map();
  /** The id below which more tasks may be, or null once all are listed. @type {number | null} */
  older = null;
  /** @type {"all" | "imports" | "exports"} */
  listing = "all";
  /** @type {Draft | null} */
  draft = null;
  /** @type {Watch | null} */
  watch = null;
  /** What each task was sent, so that a second try need not ask for it again. @type {Map<number, File>} */
  files = new Map();
  /** The action that awaits a yes. @type {"undo" | "cancel" | null} */
  question = null;
  /** What has been clicked and has had no answer yet. @type {Set<string>} */
  busy = new Set();
  notice = "";
  /** Why nothing can be shown. */
  failure = "";
  /** Whether the user has moved between views, so that focus should follow. */
  hasMoved = false;
  #host;
  #polledAt = 0;

  /** @param {import("./api.js").Api} api @param {Host} host */
  constructor(api, host) {
    this.api = api;
    this.#host = host;
    this.changed = host.changed;
  }

  /** @param {string | null} preferred the kind that is chosen at first */
  async load(preferred = null) {
    try {
      const [me, kinds, tasks] = await Promise.all(
        ["/me", "/kinds", `?limit=${LISTED}`].map((path) => this.api.get(path)),
      );
      [this.me, this.kinds, this.failure] = [me, kinds, ""];
      this.#addPage(tasks);
      const kind = this.startable.find(({ name }) => name === preferred) ?? this.startable[0];
      this.draft = kind ? new Draft(kind) : null;
      void this.watch?.follow();
    } catch (error) {
      this.failure = this.explain(error);
    }
    this.changed();
  }

  /** Imports come first. */
  get startable() {
    return ["file", "none"].flatMap((input) => this.kinds.filter((kind) => kind.input === input));
  }

  /** @param {Task} task */
  kindOf(task) {
    return this.kinds.find((kind) => kind.name === task.kind);
  }

  /** Keeps the list fresh: often while something is unfinished, and seldom otherwise. */
  async poll() {
    const unfinished = [...this.tasks.values()].filter((task) => !isFinal(task));
    if (!this.me || (unfinished.length === 0 && Date.now() - this.#polledAt < 20_000)) return;
    this.#polledAt = Date.now();
    if (this.watch?.task?.is_job && !isFinal(this.watch.task)) void this.watch.refresh();
    try {
      /** @type {Task[]} */
      const tasks = await this.api.get(`?limit=${LISTED}`);
      const unlisted = unfinished.filter(({ id }) => !tasks.some((task) => task.id === id));
      tasks.push(...(await Promise.all(unlisted.map(({ id }) => this.api.get(`/${id}`)))));
      // The open task's stream is ahead of any list.
      tasks.filter(({ id }) => id !== this.watch?.id).forEach((task) => this.remember(task));
    } catch (error) {
      this.explain(error);
    }
  }

  /** @param {Task} task */
  remember(task) {
    const before = this.tasks.get(task.id);
    this.tasks.set(task.id, task);
    if (before && !isFinal(before) && isFinal(task)) this.#host.tell("ended", task);
    this.changed();
  }

  showOlder() {
    return this.click("older", async () => this.#addPage(await this.api.get(`?limit=${LISTED}&before=${this.older}`)));
  }

  /** @param {Task[]} tasks */
  #addPage(tasks) {
    for (const task of tasks) this.tasks.set(task.id, task);
    this.older = tasks[LISTED - 1]?.id ?? null;
  }

  /** Shows a task, or with null the form for a new one. @param {number | null} id */
  show(id) {
    if (id === (this.watch?.id ?? null)) return;
    this.watch?.stop();
    [this.watch, this.question, this.notice] = [id === null ? null : new Watch(this, id), null, ""];
    const known = this.tasks.get(id ?? 0);
    if (known) this.watch?.see(known);
    if (this.me) void this.watch?.follow();
    this.changed();
  }

  /** The same, as the user's own move. @param {number | null} id */
  open(id) {
    this.hasMoved = true;
    this.show(id);
    this.#host.tell("open", { id });
  }

  /** @param {Kind} kind */
  begin(kind) {
    const [draft, file] = [new Draft(kind), this.draft?.file];
    if (file && kind.input === "file" && !this.watch) draft.choose(file, this.t);
    this.set(() => (this.draft = draft));
    if (this.watch) this.open(null);
  }

  /** @param {Draft} draft */
  async submit(draft) {
    if (draft.sent !== null) return;
    try {
      if (draft.kind.input === "file" && !draft.file) throw new Error(this.t.needsFile);
      const task = await draft.send(this.api, this.t.language, this.changed);
      if (task) {
        if (draft.file) this.files.set(task.id, draft.file);
        if (draft === this.draft) this.draft = new Draft(draft.kind);
        this.remember(task);
        this.open(task.id);
      }
    } catch (error) {
      const isUnsent = error instanceof Refusal && error.status === 0 && draft.file;
      draft.error = isUnsent ? this.t.uploadBroke : this.explain(error);
    }
    this.changed();
  }

  /** @param {number} id @param {Action} action */
  apply(id, action) {
    this.question = null;
    return this.click(action, async () => {
      const task = await this.api.apply(id, action);
      this.remember(task);
      if (task.id !== id) this.open(task.id);
      else if (this.watch?.id === id) {
        this.watch.see(task);
        void this.watch.follow();
      }
    });
  }

  /** @param {string} path */
  save(path) {
    return this.click(path, () => this.api.save(path));
  }

  /** Does what a button asks, once. @param {string} name @param {() => Promise<void>} act */
  async click(name, act) {
    if (this.busy.has(name)) return;
    this.notice = "";
    this.set(() => this.busy.add(name));
    await this.attempt(act);
    this.set(() => this.busy.delete(name));
  }

  /** @param {() => Promise<void>} act */
  async attempt(act) {
    await act().catch((error) => (this.notice = this.explain(error)));
    this.changed();
  }

  /** @param {() => unknown} change */
  set(change) {
    change();
    this.changed();
  }

  /** Words for an error. The host hears of a token that is no longer good. @param {unknown} error */
  explain(error) {
    if (!(error instanceof Refusal)) return error instanceof Error ? error.message : String(error);
    if (error.status === 401) this.#host.tell("unauthorized", null);
    if (error.code === "too_many_tasks") return this.t.tooManyTasks;
    return { 0: this.t.unreachable, 401: this.t.signedOut }[error.status] ?? error.message;
  }
}
