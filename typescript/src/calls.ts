// Makes a hook or a writer of a function that takes one row.

import { Console } from "node:console";
import type { IncomingMessage, ServerResponse } from "node:http";
import { buffer } from "node:stream/consumers";
import { parse, stringify } from "./json.js";
import { BadSignature, verify, type VerifyOptions } from "./signing.js";

export type Values = Record<string, unknown>;

/** All that a request says of a row, besides its values. */
export interface Context {
  /** It is 0 in `waybill check`. */
  task: number;
  kind: string;
  owner: string;
  scope: Record<string, string>;
  itemNo: number;
  /** For a writer it is the same each time that the row comes. */
  key: string;
}

/** What a writer has done with a row, for its receipt. */
export interface Saved {
  outcome?: "inserted" | "updated" | "unchanged" | "deleted" | "filtered";
  resultId?: string | number | bigint;
}

/** Fails the row, with one message or with some for each field. The file's owner reads them. */
export class Reject extends Error {
  readonly problems: { field?: string; message: string }[];

  constructor(message: string | Record<string, string | string[] | undefined>, field?: string) {
    super(typeof message === "string" ? message : "the row was rejected");
    const byField = typeof message === "string" ? [] : Object.entries(message);
    const problems = byField.flatMap(([field, texts]) => [texts ?? []].flat().map((message) => ({ field, message })));
    this.problems = problems.length ? problems : [{ field, message: this.message }];
  }
}

/** Leaves the row out. It does not count as failed. */
export class Skip extends Error {}

/** Makes the task wait for so many seconds. All the rows of the call then come again. */
export class Retry extends Error {
  constructor(readonly seconds = 2) {
    super(`the rows are to come again in ${seconds} s`);
  }
}

type Call = Omit<Context, "itemNo" | "key"> & { rows: { item_no: number; key: string; values: Values }[] };
type Say = (row: Values, context: Context) => Promise<object>;

/** A hook or a writer. The rows of one call go through its function one after another. */
export class Endpoint {
  readonly #say: Say;
  readonly #options: VerifyOptions;

  /** @internal */
  constructor(say: Say, options: VerifyOptions) {
    [this.#say, this.#options] = [say, options];
  }

  /** Answers as a `command`, until its input ends. What the console prints meanwhile goes to the worker's log. */
  async serve(): Promise<void> {
    Object.assign(console, new Console(process.stderr));
    for await (const line of lines()) {
      const answer = await this.#answer(parse(line) as Call);
      process.stdout.write(`${answer instanceof Retry ? JSON.stringify({ retry_after: answer.seconds }) : answer}\n`);
    }
  }

  /** Answers at a `url`, in a framework that has `Request` and `Response`. */
  readonly fetch = async (request: Request): Promise<Response> =>
    this.#respond(new Uint8Array(await request.arrayBuffer()), request.headers.get("Waybill-Signature"));

  /** The same for `node:http` and Express, where no parser may have read the body. */
  readonly listener = (request: IncomingMessage, response: ServerResponse): void => {
    const respond = async () => {
      const answer = await this.#respond(await buffer(request), String(request.headers["waybill-signature"]));
      response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
    };
    respond().catch((error: unknown) => {
      console.error(error);
      response.writeHead(500).end();
    });
  };

  async #respond(body: Uint8Array, signature: string | null): Promise<Response> {
    try {
      const answer = await this.#answer(verify(body, signature, this.#options) as Call);
      return answer instanceof Retry
        ? new Response(null, { status: 503, headers: { "Retry-After": String(Math.ceil(answer.seconds)) } })
        : new Response(answer, { headers: { "Content-Type": "application/json" } });
    } catch (error) {
      if (error instanceof BadSignature) return new Response(null, { status: 401 });
      throw error;
    }
  }

  async #answer({ rows, ...call }: Call): Promise<string | Retry> {
    const answers = [];
    for (const { item_no, key, values } of rows) {
      const saidOf = (error: unknown) => {
        if (error instanceof Reject) return { values, problems: error.problems };
        if (error instanceof Skip) return { values, skip: true };
        throw error;
      };
      try {
        const said = await this.#say(values, { ...call, itemNo: item_no, key }).catch(saidOf);
        answers.push(stringify({ item_no, ...said }));
      } catch (error) {
        if (error instanceof Retry) return error;
        // Its text may hold what the file's owner must not see.
        console.error(`row ${item_no} of task ${call.task} threw an error:`, error);
        answers.push(JSON.stringify({ item_no, problems: [{ message: "the application met an error" }] }));
      }
    }
    return `{"rows":[${answers.join()}]}`;
  }
}

/** The function may change the row, return values to set, or throw `Reject`, `Skip` or `Retry`. */
export function hook<Row extends object = Values>(
  check: (row: Row, context: Context) => Values | void | Promise<Values | void>,
  options: VerifyOptions = {},
): Endpoint {
  const say: Say = async (row, context) => ({ values: Object.assign(row, objectOf(await check(row as Row, context))) });
  return new Endpoint(say, options);
}

/** The function saves the row, or throws `Reject`, `Skip` or `Retry`. A row may come again, with the same `key`. */
export function writer<Row extends object = Values>(
  save: (row: Row, context: Context) => Saved | void | Promise<Saved | void>,
  options: VerifyOptions = {},
): Endpoint {
  const say: Say = async (row, context) => {
    const { outcome, resultId }: Saved = objectOf(await save(row as Row, context));
    return { outcome, result_id: typeof resultId === "bigint" ? String(resultId) : resultId };
  };
  return new Endpoint(say, options);
}

/** A function that returns `false` probably means to fail its row, which then must not pass. */
function objectOf<Result extends object>(result: Result | void): Partial<Result> {
  if (result !== undefined && (typeof result !== "object" || Array.isArray(result))) {
    throw new TypeError(`expected an object or nothing, and not ${typeof result}`);
  }
  return result ?? {};
}

/** `readline` would also end a line at U+2028, which JSON may have in a string. */
async function* lines(): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of process.stdin.setEncoding("utf8")) {
    const parts = (chunk as string).split("\n");
    parts[0] = rest + parts[0];
    rest = parts.pop() ?? "";
    yield* parts;
  }
}
