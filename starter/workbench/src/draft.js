// A task that is being filled in, and its upload.

/** The fields of the form that are options. All other values are parameters. */
const OPTIONS = ["max_errors", "rate"];

/** Waybill's own result files have one layout, whatever that of the first upload was. */
const RESULT_NAME = /-(errors|result)( ?\(\d+\))?\.(xlsx|csv)$/i;
const LAYOUT = ["sheet", "entry", "record", "encoding", "separator", "quote", "escape", "header_row", "columns"];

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

  /** A draft with a task's options, for its corrected file. @param {Kind} kind @param {Task} task */
  static after(kind, task) {
    const { confirm, undoable, max_errors, rate } = task.options;
    const draft = Object.assign(new Draft(kind), { isFollowUp: true, undoable, headers: mappingOf(task) });
    // A retry has no preview, whatever its owner chose at first.
    draft.confirm = confirm || task.link === "retry";
    for (const [name, value] of Object.entries({ ...task.params, max_errors, rate })) {
      // What was accepted of one file says nothing of the next.
      if (value === null || name === "headers" || name === "accept") continue;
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
    else this.error = "";
    this.file = this.error ? null : file;
  }

  /** @param {import("./api.js").Api} api @param {string} language @param {() => void} changed */
  async send(api, language, changed) {
    const form = this.#form(language);
    const key = this.#key(JSON.stringify([...form]));
    if (this.file) form.append("file", this.file);
    [this.#upload, this.sent, this.error] = [new AbortController(), 0, ""];
    changed();
    const sent = (/** @type {number} */ share) => {
      this.sent = share;
      changed();
    };
    try {
      const task = await api.create(form, key, sent, this.#upload.signal);
      this.#unanswered = null;
      return task;
    } catch (error) {
      if (this.#upload.signal.aborted) return null;
      throw error;
    } finally {
      this.sent = null;
    }
  }

  stop() {
    this.#upload.abort();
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
    const isResult = this.isFollowUp && RESULT_NAME.test(this.file?.name ?? "");
    for (const [name, value] of Object.entries(this.values).filter(([, value]) => value !== "")) {
      if (isResult && LAYOUT.includes(name)) continue;
      const declared = this.kind.params.find((param) => param.name === name);
      if (!declared && OPTIONS.includes(name)) form.append(name, value);
      else params[name] = declared?.type === "timestamp" ? new Date(value).toISOString() : value;
    }
    form.append("params", JSON.stringify(params));
    if (this.kind.has_items) {
      form.append("confirm", String(this.confirm));
      form.append("undoable", String(this.undoable));
    }
    if (!this.kind.is_job) form.append("language", language);
    return form;
  }
}
