// A client for the HTTP API. It needs only `fetch`, so it runs in a browser too.

import type { components } from "./openapi.js";

/** Every type of the OpenAPI document, by its name. */
export type Schemas = components["schemas"];
export type Task = Schemas["Task"];
export type FailedRow = Schemas["FailedRow"];

export type SubmitOptions = Omit<Schemas["CreationForm"], "kind" | "file" | "params" | "headers" | "max_errors"> & {
  params?: Record<string, unknown>;
  /** The column for each header of the file, or "" to leave it out. */
  headers?: Record<string, string>;
  max_errors?: number | string;
  /** Makes a repeat of the request mean the same task. */
  instanceKey?: string;
};

export interface WaitOptions {
  /** It is told of each change. */
  onProgress?: (task: Task) => unknown;
  /** Ends the wait. The task goes on. */
  signal?: AbortSignal;
}

const ROUTES = "/api-backend/system/batchJob";
/** How long `wait` bears a server that does not answer, as while it is being restarted. */
const OUTAGE_MS = 60_000;

/** The server has refused a request. `code` says why, as in `forbidden` or `wrong_state`. */
export class Refused extends Error {
  override name = "Refused";

  constructor(
    readonly status: number,
    readonly code: string | undefined,
    detail: string,
  ) {
    super(detail);
  }
}

/** Speaks to `waybill serve` as one caller. A function for the token is asked for each request. */
export class Client {
  readonly #routes: string;
  readonly #token: string | (() => string | Promise<string>);

  constructor(url: string | URL, token: string | (() => string | Promise<string>)) {
    this.#routes = String(url).replace(/\/$/, "") + ROUTES;
    this.#token = token;
  }

  /** Starts a task or a job. */
  submit(kind: string, file?: File, { instanceKey, ...fields }: SubmitOptions = {}): Promise<Task> {
    const body = new FormData();
    for (const [name, value] of Object.entries({ kind, ...fields })) {
      if (value !== undefined) body.append(name, typeof value === "string" ? value : JSON.stringify(value));
    }
    if (file) body.append("file", file, file.name);
    return this.#json("", { method: "POST", body, headers: instanceKey ? { "Idempotency-Key": instanceKey } : {} });
  }

  get(task: Task | number, signal?: AbortSignal): Promise<Task> {
    return this.#json(pathOf(task), { signal });
  }

  /**
   * Resolves once the task has ended, or waits for a person.
   * If it is a step of a job that waits, it gives that step. Confirm the step, and wait for the job again.
   */
  async wait(task: Task | number, { onProgress, signal }: WaitOptions = {}): Promise<Task> {
    let [last, answered] = ["", Date.now()];
    for (let pause = 50; ; pause = Math.min(2 * pause, 500)) {
      const now = await this.#getOrHeldStep(task, signal).catch((error: unknown) => {
        const mayPass = error instanceof Refused ? error.status >= 500 : error instanceof TypeError;
        if (!mayPass || Date.now() > answered + OUTAGE_MS) throw error;
      });
      if (now) {
        if (JSON.stringify(now) !== last) onProgress?.(now);
        if (now.finished_at || now.hold) return now;
        [last, answered] = [JSON.stringify(now), Date.now()];
      }
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }

  async #getOrHeldStep(task: Task | number, signal?: AbortSignal): Promise<Task> {
    const now = await this.get(task, signal);
    const steps =
      now.is_job && now.status === "running" ? await this.#json<Task[]>(`${pathOf(task)}/steps`, { signal }) : [];
    return steps.find((step) => step.hold === "confirmation") ?? now;
  }

  async *failedRows(task: Task | number): AsyncGenerator<FailedRow> {
    for (let number = 1; ; number++) {
      const page = await this.#json<Schemas["RowPage"]>(`${pathOf(task)}/rows?page=${number}&page_size=1000`);
      yield* page.rows;
      if (number * page.page_size >= page.total) return;
    }
  }

  /** An export's file, or an import's failed rows. Those are a workbook, unless `csv` is asked for. */
  download(task: Task | number, { csv = false } = {}): Promise<Response> {
    return this.#ask(`${pathOf(task)}/result?csv=${csv}`);
  }

  confirm(task: Task | number): Promise<Task> {
    return this.#act(task, "confirm");
  }

  cancel(task: Task | number): Promise<Task> {
    return this.#act(task, "cancel");
  }

  pause(task: Task | number): Promise<Task> {
    return this.#act(task, "pause");
  }

  resume(task: Task | number): Promise<Task> {
    return this.#act(task, "resume");
  }

  restart(task: Task | number, accept: string[] = []): Promise<Task> {
    return this.#act(task, accept.length ? `restart?${new URLSearchParams({ accept: accept.join() })}` : "restart");
  }

  /** A new task of the rows that are not written, with these edits. */
  retry(task: Task | number, revision: Schemas["Revision"] = {}): Promise<Task> {
    return this.#act(task, "retry", {
      body: JSON.stringify(revision),
      headers: { "Content-Type": "application/json" },
    });
  }

  /** A new task that takes the import back. */
  undo(task: Task | number): Promise<Task> {
    return this.#act(task, "undo");
  }

  #act(task: Task | number, action: string, request: RequestInit = {}): Promise<Task> {
    return this.#json(`${pathOf(task)}/${action}`, { method: "POST", ...request });
  }

  async #json<Body>(path: string, request?: RequestInit): Promise<Body> {
    return (await (await this.#ask(path, request)).json()) as Body;
  }

  async #ask(path: string, request: RequestInit = {}): Promise<Response> {
    const token = typeof this.#token === "string" ? this.#token : await this.#token();
    const headers = { ...request.headers, Authorization: `Bearer ${token}` };
    const response = await fetch(this.#routes + path, { ...request, headers });
    if (response.ok) return response;
    // A proxy answers in words of its own.
    const isProblem = response.headers.get("Content-Type")?.includes("problem+json");
    const problem: Partial<Schemas["ProblemDetails"]> = isProblem ? await response.json() : {};
    throw new Refused(response.status, problem.code, problem.detail ?? `the server answered ${response.status}`);
  }
}

function pathOf(task: Task | number): string {
  return `/${Number(typeof task === "object" ? task.id : task)}`;
}
