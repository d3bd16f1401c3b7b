// A task that is being filled in, and its upload.

/** The fields of the form that are options. All other values are parameters. */
const OPTIONS = ["max_errors", "rate"];

/** What was found or accepted of one file says nothing of the next, which another program may have saved. */
const OF_ONE_FILE = "sheet entry record encoding separator widths quote escape header_row columns accept".split(" ");

/** A task's choice of a column for each header. @param {Task} task @returns {Values} */
export function mappingOf({ params: { headers } }) {
  return typeof headers === "string" ? JSON.parse(headers) : /** @type {Values} */ (headers ?? {});
}

export class Draft {
  /** @type {File | null} */
  file = null;
  /** @type {Values} */
  values = {};
  /** The mapping of the task that it follows. @type {Values} */
  headers = {};
  /** Whether it has the options of an earlier task. */
  isFollowUp = false;
  /** The task whose file this one corrects. @type {Task | null} */
  corrected = null;
  /** Whether the user has asked to stop, and all of the form had been sent by then. */
  isStopping = false;
  error = "";
  /** The share of the form that has been sent, while it is being sent. @type {number | null} */
  sent = null;
  #upload = new AbortController();
  /** What was last sent without an answer. @type {{ content: string, file: File | null, key: string } | null} */
  #unanswered = null;

  /** @param {Kind} kind */
  constructor(kind) {
    this.kind = kind;
    this.confirm = kind.has_items;
    this.undoable = kind.can_undo;
  }

  /** @param {Kind} kind @param {Task | null} task */
  static correcting(kind, task) {
    return Object.assign(new Draft(kind), { corrected: task?.input_deleted_at ? null : task });
  }

  /** Whether the kind, or the import that it goes on with, leaves no choice. @param {"confirm" | "undoable"} name */
  isFixed(name) {
    const isSet = this.kind.options[name] || this.corrected?.options[name];
    return Boolean(isSet || (name === "confirm" && this.kind.removes_rows));
  }

  get willHold() {
    return this.confirm || this.isFixed("confirm");
  }

  /** A draft with a task's options, for its corrected file. @param {Kind} kind @param {Task} task */
  static after(kind, task) {
    const { confirm, undoable, max_errors, rate } = task.options;
    // The mapping of a file with no header goes by its letters.
    const headers = task.params.columns ? {} : mappingOf(task);
    const draft = Object.assign(Draft.correcting(kind, task), { isFollowUp: true, confirm, undoable, headers });
    for (const [name, value] of Object.entries({ ...task.params, max_errors, rate })) {
      if (value === null || name === "headers" || OF_ONE_FILE.includes(name)) continue;
      const text = typeof value === "string" ? value : JSON.stringify(value);
      const isTime = kind.params.some((param) => param.name === name && param.type === "timestamp");
      draft.values[name] = isTime ? new Date(text).toLocaleString("sv").replace(" ", "T") : text;
    }
    return draft;
  }

  /** Refuses what the server would, before the wait for an upload. @param {File} file @param {import("./text/text.js").Text} t */
  choose(file, t) {
    const { extensions, max_bytes } = this.kind;
    const hasEnding = (/** @type {string} */ ending) => file.name.toLowerCase().endsWith(`.${ending}`);
    if (extensions.length > 0 && !extensions.some(hasEnding)) this.error = t.wrongType(extensions.join(", "));
    else if (max_bytes !== null && file.size > max_bytes) this.error = t.tooLarge(t.bytes(max_bytes));
    else this.error = file.size === 0 ? t.emptyFile : "";
    this.file = this.error ? null : file;
  }

  /**
   * Gives no task if the upload was stopped. One with this `key` may come of it all the same.
   * @param {import("./api.js").Api} api @param {string} language @param {() => void} changed
   */
  async send(api, language, changed) {
    const [form, earlierKey] = [this.#form(language), this.#unanswered?.key];
    const key = this.#key(JSON.stringify([...form]));
    if (this.file) form.append("file", this.file);
    [this.#upload, this.sent, this.error, this.isStopping] = [new AbortController(), 0, "", false];
    changed();
    const sent = (/** @type {number} */ share) => {
      this.sent = share;
      changed();
    };
    try {
      const { task, isNew } = await api.create(form, key, sent, this.#upload.signal);
      this.#unanswered = null;
      return { task, key, isNew: isNew || (key === earlierKey && task.instance_key === key) };
    } catch (error) {
      if (!this.#upload.signal.aborted) throw error;
      this.#unanswered = null;
      return { task: null, key, isNew: false };
    } finally {
      this.sent = null;
    }
  }

  /** Once the server has the whole form, only a cancel of its task can stop it. */
  stop() {
    if (this.sent === 1) this.isStopping = true;
    else this.#upload.abort();
  }

  /** Only a repeat gets the same key. A kind that makes its own keys gets none. @param {string} content */
  #key(content) {
    if (this.kind.params.some((param) => param.identifying)) return "";
    if (this.#unanswered?.content !== content || this.#unanswered.file !== this.file) {
      this.#unanswered = { content, file: this.file, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    }
    return this.#unanswered.key;
  }

  /** @param {string} language */
  #form(language) {
    const form = new FormData();
    form.append("kind", this.kind.name);
    /** @type {Record<string, unknown>} */
    const params = Object.keys(this.headers).length > 0 ? { headers: this.headers } : {};

    for (const [name, value] of Object.entries(this.values).filter(([, value]) => value !== "")) {
      const declared = this.kind.params.find((param) => param.name === name);
      if (!declared && OPTIONS.includes(name)) form.append(name, value);
      else params[name] = declared?.type === "timestamp" ? new Date(value).toISOString() : value;
    }
    form.append("params", JSON.stringify(params));
    if (this.kind.has_items) form.append("undoable", String(this.undoable));
    if (this.corrected) form.append("corrects", String(this.corrected.id));
    form.append("confirm", String(this.willHold));
    form.append("language", language);
    return form;
  }
}
