// JSON whose whole numbers keep all their digits. Node 20 has neither `JSON.rawJSON` nor a number's source text.

import { randomUUID } from "node:crypto";

/** Starts a string that stands for a number. No input can hold it. */
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** A whole number beyond 2^53 becomes a `bigint`. */
export function parse(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  const isUnsafe = (token: string) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  const marked = text.replace(STRING_OR_NUMBER, (token) => (isUnsafe(token) ? `"${MARK}${token}"` : token));
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value,
  );
}

export function stringify(value: object): string {
  return JSON.stringify(value, exact).replace(MARKED, "$1");
}

/** JSON would turn NaN and an invalid date into null, which empties the column. */
function exact(this: Record<string, unknown>, name: string, value: unknown): unknown {
  const isLost = typeof value === "number" ? !Number.isFinite(value) : value === null && this[name] instanceof Date;
  if (isLost) throw new TypeError(`${name} is ${String(this[name])}`);
  return typeof value === "bigint" ? `${MARK}${value}` : value;
}
