// The public HTTP API.

/** @typedef {string | null | (() => string | Promise<string>)} Token */

/** Where the server that served this file has its routes. */
export const SERVER = new URL("..", import.meta.url).href;

/** What the server shows in place of a sensitive value. */
export const MASK = "***";

/** How long a host's token function may take. */
const TOKEN_MS = 15_000;
/** A browser lets only so much outlive its page. */
const KEEPALIVE_CHARS = 8000;

export class Refusal extends Error {
  /** @param {number} status 0 if nothing answered @param {string} [body] */
  constructor(status, body = "") {
    /** @type {{ detail?: string, code?: string, field?: string, language?: string }} */
    const { detail = `HTTP ${status}`, code, field, language } = parse(body) ?? {};
    super(detail);
    this.status = status;
    this.code = code;
    this.field = field;
    this.language = language;
  }
}

/** @param {unknown} error */
export const isUnauthorized = (error) => error instanceof Refusal && error.status === 401;

/** Whether asking again later would get the same answer. @param {unknown} error */
export const isLasting = (error) => error instanceof Refusal && error.status > 401 && error.status < 500;

/** A proxy's error page is no JSON. @param {string} body */
function parse(body) {
  try {
    return JSON.parse(body);
  } catch {
    return null;
  }
}

export class Api {
  base;
  /** The `tag` of the user for whom requests are meant. */
  caller = "";
  language = "en";
  /** The feed for whose owner it acts. */
  feed = "";
  #server;
  #token;
  #credentials;

  /** @param {string} server @param {() => Token} token */
  constructor(server, token) {
    this.base = new URL(`${server.replace(/\/$/, "")}/api-backend/system/batchJob`, document.baseURI).href;
    this.#server = server;
    this.#token = token;
    this.#credentials = () => /** @type {RequestCredentials} */ (token() ? "same-origin" : "include");
  }

  /** @param {string} feed */
  forFeed(feed) {
    return Object.assign(new Api(this.#server, this.#token), { feed, caller: this.caller, language: this.language });
  }

  /** @param {string} path @returns {Promise<Values>} */
  async #headers(path) {
    const token = (await this.#currentToken())?.trim();
    return {
      "accept-language": this.language,
      // Encoded, since a header cannot hold all that can be pasted. A real token has nothing to encode.
      ...(token && { authorization: `Bearer ${encodeURI(token)}` }),
      ...(this.caller && path !== "/me" && { "waybill-caller": this.caller }),
      ...(this.feed && { "waybill-feed": this.feed }),
    };
  }

  async #currentToken() {
    const given = this.#token();
    if (typeof given !== "function") return given;
    let timer;
    const late = new Promise((_, fail) => (timer = setTimeout(fail, TOKEN_MS)));
    try {
      return /** @type {string | null} */ (await Promise.race([given(), late]));
    } catch {
      throw new Refusal(0, '{"code":"no_token"}');
    } finally {
      clearTimeout(timer);
    }
  }

  /** @param {string} path @param {RequestInit} [init] */
  #send(path, init) {
    return this.#withFreshToken(async () => {
      const headers = { ...(await this.#headers(path)), ...(init?.body && { "content-type": "application/json" }) };
      const request = { ...init, headers, credentials: this.#credentials() };
      const response = await fetch(this.base + path, request).catch(() => Promise.reject(new Refusal(0)));
      if (!response.ok) throw new Refusal(response.status, await response.text());
      return response;
    });
  }

  /** A token may expire on its way, so a request that is refused for it is made once more. @template T @param {() => Promise<T>} request */
  #withFreshToken(request) {
    return request().catch((error) => (isUnauthorized(error) ? request() : Promise.reject(error)));
  }

  /** @param {string} path @param {AbortSignal} [signal] */
  async get(path, signal) {
    const response = await this.#send(path, { signal });
    return response.status === 204 ? null : response.json();
  }

  /** @param {string} path @param {object} [content] */
  async post(path, content) {
    const body = content && JSON.stringify(content);
    return (await this.#send(path, { method: "POST", body, keepalive: (body?.length ?? 0) < KEEPALIVE_CHARS })).json();
  }

  /** @param {number} id @param {Action} action @param {Revision} [revision] @returns {Promise<Task>} */
  apply(id, action, revision) {
    return this.post(`/${id}/${action}`, revision);
  }

  /**
   * By XMLHttpRequest, since fetch does not tell how much it has sent.
   * @param {FormData} form
   * @param {string} key makes a repeat, after an answer that was lost, mean the same task
   * @param {(share: number) => void} sent
   * @param {AbortSignal} signal
   * @returns {Promise<{ task: Task, isNew: boolean }>}
   */
  create(form, key, sent, signal) {
    return this.#withFreshToken(() => this.#upload(form, key, sent, signal));
  }

  /** @type {Api["create"]} */
  async #upload(form, key, sent, signal) {
    const request = new XMLHttpRequest();
    request.open("POST", this.base);
    request.withCredentials = this.#credentials() === "include";
    const stopped = new Promise((_, fail) => (signal.onabort = () => fail(new Refusal(0))));
    const headers = /** @type {Values} */ (await Promise.race([this.#headers(""), stopped]));
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    if (key) request.setRequestHeader("idempotency-key", key);
    request.upload.onprogress = ({ loaded, total }) => sent(loaded / total);
    signal.onabort = () => request.abort();
    await new Promise((ended) => {
      request.onloadend = ended;
      request.send(form);
    });
    if (request.status !== 200 && request.status !== 201) throw new Refusal(request.status, request.responseText);
    return { task: JSON.parse(request.responseText), isNew: request.status === 201 };
  }

  /**
   * Read by hand, since EventSource cannot send a token.
   * @param {number} id @param {(task: Task) => void} seen @param {AbortSignal} signal
   */
  async follow(id, seen, signal) {
    const { body } = await this.#send(`/${id}/events`, { signal });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let read; (read = await reader?.read().catch(() => null)) && !read.done;) {
      const lines = (rest + read.value).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) if (line.startsWith("data:")) seen(JSON.parse(line.slice(5)));
    }
  }

  /** @param {string} path */
  async save(path) {
    const response = await this.#send(path);
    const link = document.createElement("a");
    link.download = decodeURIComponent(response.headers.get("content-disposition")?.split("UTF-8''")[1] ?? "");
    link.href = URL.createObjectURL(await response.blob());
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }
}
