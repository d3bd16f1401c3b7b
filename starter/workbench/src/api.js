// The public HTTP API.

/** @typedef {string | null | (() => string | Promise<string>)} Token */

/** Where the server that served this file has its routes. */
export const SERVER = new URL("..", import.meta.url).href;

/** What the server shows in place of a sensitive value. */
export const MASK = "***";

/** What tells one caller from another. @param {Caller} caller */
export const identity = ({ id, scope }) => JSON.stringify([id, scope]);

export class Refusal extends Error {
  /** @param {number} status 0 if nothing answered @param {string} [body] */
  constructor(status, body = "") {
    super(parse(body)?.detail ?? `HTTP ${status}`);
    this.status = status;
    /** @type {string | undefined} */
    this.code = parse(body)?.code;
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
  #token;
  #credentials;

  /** @param {string} server @param {() => Token} token */
  constructor(server, token) {
    this.base = new URL(`${server.replace(/\/$/, "")}/api-backend/system/batchJob`, document.baseURI).href;
    this.#token = token;
    this.#credentials = () => /** @type {RequestCredentials} */ (token() ? "same-origin" : "include");
  }

  /** @returns {Promise<Values>} */
  async #headers() {
    const given = this.#token();
    const token = typeof given === "function" ? await given() : given;
    // Encoded, since a header cannot hold all that can be pasted. A real token has nothing to encode.
    return token ? { authorization: `Bearer ${encodeURI(token)}` } : {};
  }

  /** @param {string} path @param {RequestInit} [init] */
  #send(path, init) {
    return this.#withFreshToken(async () => {
      const headers = { ...(await this.#headers()), ...(init?.body && { "content-type": "application/json" }) };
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
    return (await this.#send(path, { signal })).json();
  }

  /** @param {number} id @param {Action} action @param {Revision} [revision] @returns {Promise<Task>} */
  async apply(id, action, revision) {
    return (
      await this.#send(`/${id}/${action}`, { method: "POST", body: revision && JSON.stringify(revision) })
    ).json();
  }

  /** @param {number} id @param {string} code @returns {Promise<Task>} */
  async restartAccepting(id, code) {
    return (await this.#send(`/${id}/restart?accept=${encodeURIComponent(code)}`, { method: "POST" })).json();
  }

  /**
   * By XMLHttpRequest, since fetch does not tell how much it has sent.
   * @param {FormData} form
   * @param {string} key makes a repeat, after an answer that was lost, mean the same task
   * @param {(share: number) => void} sent
   * @param {AbortSignal} signal
   * @returns {Promise<Task>}
   */
  create(form, key, sent, signal) {
    return this.#withFreshToken(() => this.#upload(form, key, sent, signal));
  }

  /** @type {Api["create"]} */
  async #upload(form, key, sent, signal) {
    const request = new XMLHttpRequest();
    request.open("POST", this.base);
    request.withCredentials = this.#credentials() === "include";
    for (const [name, value] of Object.entries(await this.#headers())) request.setRequestHeader(name, value);
    if (key) request.setRequestHeader("idempotency-key", key);
    request.upload.onprogress = ({ loaded, total }) => sent(loaded / total);
    signal.onabort = () => request.abort();
    await new Promise((ended) => {
      request.onloadend = ended;
      request.send(form);
    });
    if (request.status !== 200 && request.status !== 201) throw new Refusal(request.status, request.responseText);
    return JSON.parse(request.responseText);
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
