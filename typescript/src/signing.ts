// The signatures of Waybill's calls, and the tokens by which an application names its users.

import { createHmac, timingSafeEqual } from "node:crypto";
import { parse } from "./json.js";

/** The call is not Waybill's, or is too old. */
export class BadSignature extends Error {
  override name = "BadSignature";
}

export interface VerifyOptions {
  /** The default is WAYBILL_WEBHOOK_SECRET. */
  secret?: string;
  /** A call that was signed over so many seconds ago is refused. The default is 300. */
  tolerance?: number;
}

/** Gives the JSON of a call from Waybill, if its header `Waybill-Signature` fits the body as it was sent. */
export function verify(
  body: string | Uint8Array,
  signature: string | null | undefined,
  { secret, tolerance = 300 }: VerifyOptions = {},
): unknown {
  const mac = createHmac("sha256", secretOf(secret, "WAYBILL_WEBHOOK_SECRET"));
  const [, signedAt, given] = /^t=(\d+),v1=([0-9a-f]{64})$/.exec(signature ?? "") ?? [];
  if (!given || !timingSafeEqual(Buffer.from(given, "hex"), mac.update(`${signedAt}.`).update(body).digest())) {
    throw new BadSignature("the signature does not fit");
  }
  if (Math.abs(Date.now() / 1000 - Number(signedAt)) > tolerance) throw new BadSignature("the signature is too old");
  return parse(Buffer.from(body).toString());
}

export interface TokenOptions {
  roles?: string[];
  scope?: Record<string, string | number>;
  /** The default is 600. */
  seconds?: number;
  /** The default is WAYBILL_JWT_SECRET. */
  secret?: string;
}

/** A token for the HTTP API and the workbench. */
export function token(user: string, { roles = [], scope = {}, seconds = 600, secret }: TokenOptions = {}): string {
  const claims = { sub: user, roles, scope, exp: Math.floor(Date.now() / 1000 + seconds) };
  const encoded = (part: object) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const signed = `${encoded({ alg: "HS256", typ: "JWT" })}.${encoded(claims)}`;
  return `${signed}.${createHmac("sha256", secretOf(secret, "WAYBILL_JWT_SECRET")).update(signed).digest("base64url")}`;
}

function secretOf(given: string | undefined, variable: string): string {
  const secret = given ?? process.env[variable];
  if (!secret) throw new Error(`there is no secret: give one, or set ${variable}`);
  return secret;
}
