// All that the workbench knows, and what its user can do.

import { Refusal, isUnauthorized } from "./api.js";
import { Draft } from "./draft.js";
import { Feeds } from "./feeds.js";
import { Listing } from "./listing.js";
import { text } from "./text/text.js";
import { isFinal, removesRows } from "./totals.js";
import { Watch } from "./watch.js";

const IDLE_POLL_MS = 10_000;

/**
 * @typedef {object} Host
 * @property {() => void} changed
 * @property {() => void} replace starts afresh, since the token is now another user's
 * @property {(name: "open" | "ended" | "unauthorized", detail: unknown) => void} tell
 */

export class Store {
  t = text("en");
  /** @type {Caller | null} */
  me = null;
  /** @type {Kind[]} */
  kinds = [];
  /** The kind that is chosen at first. @type {string | null} */
  preferredKind = null;
  /** @type {Map<number, Task>} */
  tasks = new Map();
  listing = new Listing(this);
  feeds = new Feeds(this);
  /** @type {Draft | null} */
  draft = null;
  /** @type {Watch | null} */
  watch = null;
  /** The action that awaits a yes. @type {"undo" | "cancel" | null} */
  question = null;
  /** What has been clicked and has had no answer yet. @type {Set<string>} */
  busy = new Set();
  notice = "";
  /** Why nothing can be shown until the server has said who the caller is. @type {unknown} */
  failure = null;
  /** Whether the user has moved between views, so that focus should follow. */
  hasMoved = false;
  /** The keys of the uploads that were stopped, of which the server may have got all. @type {Set<string>} */
  #stopped = new Set();
  /** A task on hold is cancelled for its retry, before it names that, but its import goes on. @type {Set<number>} */
  #retried = new Set();
  #host;
  #polledAt = 0;
  #isPolling = false;
  #identified = 0;

  /** @param {import("./api.js").Api} api @param {Host} host */
  constructor(api, host) {
    this.api = api;
    this.#host = host;
    this.changed = host.changed;
  }

  /** @param {string} feed @param {Host} host */
  forFeed(feed, host) {
    return new Store(this.api.forFeed(feed), host);
  }

  /** The store whose task is on the stage. @returns {Store} */
  get staged() {
    return this.feeds.store ?? this;
  }

  /** Asks who the caller is, and says whether that is still this store's user. @param {boolean} [isNewToken] */
  async identify(isNewToken = false) {
    const asked = ++this.#identified;
    try {
      const me = await this.api.get("/me");
      const kinds = this.me ? this.kinds : await this.api.get("/kinds");
      if (asked !== this.#identified) return false;
      if (this.me && me.tag !== this.me.tag) {
        this.#host.replace();
        return false;
      }
      const wasHidden = !this.me || this.failure;
      [this.me, this.kinds, this.failure] = [me, kinds, null];
      if (!this.api.feed) this.api.caller = me.tag;
      if (wasHidden) this.#reveal();
    } catch (error) {
      if (asked !== this.#identified) return false;
      if (isUnauthorized(error) && !isUnauthorized(this.failure)) this.#host.tell("unauthorized", null);
      if (isUnauthorized(error) || isNewToken || !this.me || this.failure) this.failure = error;
      this.changed();
      return false;
    }
    this.changed();
    return true;
  }

  #reveal() {
    const kind = this.startable.find(({ name }) => name === this.preferredKind) ?? this.startable[0];
    this.draft ??= kind ? new Draft(kind) : null;
    this.notice = "";
    if (this.draft?.error === this.t.signedOut) this.draft.error = "";
    void this.watch?.follow();
    void this.attempt(() => this.listing.refresh());
    void this.attempt(() => this.feeds.refresh());
  }

  /** Imports come first. */
  get startable() {
    return ["file", "none"].flatMap((input) => this.kinds.filter((kind) => kind.input === input));
  }

  /** @param {Task} task */
  kindOf(task) {
    return this.kinds.find((kind) => kind.name === task.kind);
  }

  /** The task's kind, if the caller may set this task to write. A reader sees others' tasks too. @param {Task} task */
  usableKindOf(task) {
    return task.created_by === this.me?.id ? this.kindOf(task) : undefined;
  }

  /** A step may be of a kind that the caller cannot use alone. A handler has a result, and no item that it could update. @param {Task} task */
  hasItems(task) {
    const isHandled = task.result !== null && task.updated === 0;
    const isLikely = task.input_mode !== "none" || (task.total !== null && !isHandled && isFinal(task));
    return !task.is_job && (this.kindOf(task)?.has_items ?? isLikely);
  }

  /** Keeps all that is shown fresh: often while something is unfinished, and seldom otherwise. */
  async poll() {
    // The pace of a task that has stalled changes though nothing arrives.
    this.changed();
    if (this.#isPolling) return;
    this.#isPolling = true;
    const unfinished = [...this.tasks.values()].filter((task) => !isFinal(task));
    const isDue = unfinished.length > 0 || !this.listing.ids || Date.now() - this.#polledAt > IDLE_POLL_MS;
    try {
      if ((isDue || this.failure) && !(await this.identify())) return;
      await this.watch?.poll();
      await this.feeds.store?.poll();
      if (this.feeds.store || (isDue && this.feeds.all.length > 0)) await this.feeds.refresh();
      if (!isDue) return;
      this.#polledAt = Date.now();
      await this.listing.refresh();
      const unlisted = unfinished.filter(({ id }) => !this.listing.ids?.includes(id));
      this.meet(await Promise.all(unlisted.map(({ id }) => this.api.get(`/${id}`))));
    } catch (error) {
      this.explain(error);
    } finally {
      this.#isPolling = false;
    }
  }

  /** The open task's own stream is ahead of any list. @param {Task[]} tasks */
  meet(tasks) {
    tasks.filter(({ id }) => id !== this.watch?.task?.id).forEach((task) => this.remember(task));
    this.changed();
  }

  /** @param {Task} task */
  remember(task) {
    const before = this.tasks.get(task.id);
    this.tasks.set(task.id, task);
    if (this.#stopped.delete(task.instance_key ?? "")) void this.attempt(() => this.#cancelStopped(task));
    const isReplaced = task.superseded_by !== null || this.#retried.has(task.id);
    if (before && !isFinal(before) && isFinal(task) && !isReplaced) this.#host.tell("ended", task);
    this.changed();
  }

  /** Shows a task, or with null the form for a new one. @param {number | null} id */
  show(id) {
    if (id === (this.watch?.id ?? null)) return;
    this.feeds.close();
    this.watch?.close();
    [this.watch, this.question, this.notice] = [id === null ? null : new Watch(this, id), null, ""];
    const known = this.tasks.get(id ?? 0);
    if (known) this.watch?.see(known, false);
    if (this.me) void this.watch?.follow();
    this.changed();
  }

  /** The same, as the user's own move. @param {number | null} id */
  open(id) {
    this.hasMoved = true;
    this.feeds.close();
    this.show(id);
    this.changed();
    this.#host.tell("open", { id });
  }

  /** Opens the form, for a task that corrects no other. */
  beginAnew() {
    if (this.draft?.corrected || this.draft?.isFollowUp) this.draft = new Draft(this.draft.kind);
    this.open(null);
  }

  /** @param {Kind} kind @param {Task | null} [corrected] */
  begin(kind, corrected = null) {
    const [draft, file] = [Draft.correcting(kind, corrected), this.draft?.file];
    if (file && kind.input === "file") draft.choose(file, this.t);
    this.set(() => (this.draft = draft));
  }

  /** Opens the form with this task's options, for its corrected file. @param {Kind} kind @param {Task} task */
  beginAfter(kind, task) {
    this.draft = Draft.after(kind, task);
    this.open(null);
  }

  /** @param {Draft} draft */
  async submit(draft) {
    if (draft.sent !== null) return;
    try {
      if (draft.kind.input === "file" && !draft.file) throw new Error(this.t.needsFile);
      const { task, key, isNew } = await draft.send(this.api, this.t.language, this.changed);
      if (task) {
        if (draft === this.draft) this.draft = new Draft(draft.kind);
        if (draft.isStopping && isNew) await this.#cancelStopped(task);
        else this.#arrive(task);
        if (this.watch) this.watch.isRepeat = !isNew;
      } else if (key) {
        this.#stopped.add(key);
        this.#polledAt = 0;
      }
    } catch (error) {
      const isUnsent = error instanceof Refusal && error.status === 0 && !error.code && draft.file;
      draft.error = isUnsent ? this.t.uploadBroke : this.explain(error);
    }
    this.changed();
  }

  /** Opens a task that the user has just made. @param {Task} task */
  #arrive(task) {
    this.remember(task);
    this.open(task.id);
    void this.listing.refresh().catch((error) => this.explain(error));
  }

  /** @param {Task} task of an upload that the user has stopped */
  async #cancelStopped(task) {
    const cancelled = await this.api.apply(task.id, "cancel").catch(() => task);
    this.#arrive(cancelled);
    if (!["cancelled", "cancel_requested"].includes(cancelled.status)) this.notice = this.t.stoppedTooLate;
  }

  /** Retries the open task with all that has been changed on the page. @param {Watch} watch @param {Task} task */
  revise(watch, task) {
    return this.click("revise", async () => {
      if (!watch.commit()) return;
      if (watch.fixing?.onlyFailed === null) throw new Error(this.t.chooseForPending);
      this.#arrive(await this.#retry(watch.id, await watch.revision(task)));
    });
  }

  /** @param {number} id @param {Revision} revision */
  async #retry(id, revision) {
    let next = null;
    this.#retried.add(id);
    try {
      return (next = await this.api.apply(id, "retry", revision));
    } finally {
      if (!next || next.id === id) this.#retried.delete(id);
    }
  }

  /** @param {string} name @param {Task} task @param {Revision["reading"]} reading */
  answer(name, task, reading) {
    const revision = { reading, confirm: removesRows(task) };
    return this.click(name, async () => this.#goOnWith(await this.#retry(task.id, revision)));
  }

  /** @param {Task} task @param {Action} action */
  apply(task, action) {
    this.question = null;
    return this.click(action, async () => {
      // These would go on without what has just been typed.
      if (["confirm", "retry", "restart"].includes(action) && this.watch?.commit()) return;
      const isUnseen = action === "retry" || (action === "restart" && !task.decided_at);
      const needsPreview = isUnseen && removesRows(task) && !task.options.confirm;
      const answer = needsPreview ? this.#retry(task.id, { confirm: true }) : this.api.apply(task.id, action);
      this.#goOnWith(await answer);
    });
  }

  /** An action gives the open task as it now stands, or another. @param {Task} task */
  #goOnWith(task) {
    if (task.id !== this.watch?.id) return this.#arrive(task);
    this.watch.see(task);
    void this.watch.follow();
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

  /** Words for an error. One that refuses the token has the caller checked. @param {unknown} error */
  explain(error) {
    if (isUnauthorized(error) && !this.failure) void this.identify();
    return this.words(error);
  }

  /** @param {unknown} error */
  words(error) {
    if (!(error instanceof Refusal)) return error instanceof Error ? error.message : String(error);
    return this.t.refusal(error);
  }
}
