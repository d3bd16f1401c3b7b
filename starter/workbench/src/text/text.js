// Words and numbers in the user's language.

import { en } from "./en.js";
import { zh } from "./zh.js";

/** @typedef {ReturnType<typeof withFormats>} Text */

/** The text of this name, which may come from anywhere and so be `constructor`. @param {object} texts */
export const among = (texts, name = "") => new Map(Object.entries(texts)).get(name);

/** @param {typeof en} words */
function withFormats(words) {
  const { locale } = words;
  const numbers = new Intl.NumberFormat(locale, { maximumFractionDigits: 1 });
  const clock = new Intl.DateTimeFormat(locale, { timeStyle: "short" });
  const day = new Intl.DateTimeFormat(locale, { month: "short", day: "numeric" });
  const whole = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short" });
  return {
    ...words,
    count: (/** @type {number} */ number) => numbers.format(number),
    time: (/** @type {string} */ at) => whole.format(new Date(at)),
    /** The time if it is today, and else the day. @param {string} at */
    when: (at) => (new Date(at).toDateString() === new Date().toDateString() ? clock : day).format(new Date(at)),
    /** @param {number} size */
    bytes(size) {
      const power = Math.min(3, Math.floor(Math.log2(size || 1) / 10));
      return `${numbers.format(size / 1024 ** power)} ${["B", "KB", "MB", "GB"][power]}`;
    },
    /** The server's own words serve where they are plain, and in this language. @param {import("../api.js").Refusal} refusal */
    refusal({ status, code = "", field, language, message }) {
      const known = { no_token: words.noToken, too_many_tasks: words.tooManyTasks };
      const plain =
        among(known, code) ?? { 0: words.unreachable, 401: words.signedOut, 502: words.unreachable }[status];
      if (plain) return plain;
      const isOwn = language === words.language;
      // The server sets a parameter's name in backticks.
      const name = field ?? (code === "invalid" && !isOwn ? /`(\w+)`/.exec(message)?.[1] : undefined);
      const cause =
        among(words.fieldHints, name) ?? (isOwn ? message : (among(words.refusals, code) ?? words.refusals.internal));
      return name ? words.inField(among(words.fields, name) ?? name, cause) : cause;
    },
    /** @param {number} seconds */
    span(seconds) {
      const [unit, size] = seconds < 90 ? ["second", 1] : seconds < 5400 ? ["minute", 60] : ["hour", 3600];
      const digits = seconds < 10 || unit === "hour" ? 1 : 0;
      return (seconds / size).toLocaleString(locale, { style: "unit", unit, maximumFractionDigits: digits });
    },
  };
}

const [english, chinese] = [en, zh].map(withFormats);

/** @param {string} tag a language tag, such as `zh-CN` */
export const text = (tag) => (tag.toLowerCase().startsWith("zh") ? chinese : english);
