// Formats every message of a locale as an app would: node messages.mjs i18next|icu FILE LANGUAGE.
// Prints, for each key, its text with each of the counts; other arguments show as <name>.
import { readFileSync } from "node:fs";
import i18next from "i18next";
import { IntlMessageFormat } from "intl-messageformat";

const [library, file, language] = process.argv.slice(2);
const messages = JSON.parse(readFileSync(file, "utf8"));
const COUNTS = [0, 1, 2, 5, 21, 1000000];

function keysOf(value, path = []) {
  if (typeof value === "string") return [path.join(".").replace(/_(one|two|few|many|other)$/, "")];
  return Object.entries(value).flatMap(([key, inner]) => keysOf(inner, [...path, key]));
}

function withI18next(key, count) {
  return i18next.t(key, { count });
}

function withIcu(key, count) {
  const message = new IntlMessageFormat(messages[key], language);
  const isNumber = (name) => new RegExp(`{\\s*${name},\\s*(plural|number)`).test(messages[key]);
  const isTag = (name) => messages[key].includes(`</${name}>`);
  const valueOf = (name) =>
    isTag(name) ? (parts) => `<${name}>${parts.join("")}` : isNumber(name) ? count : `<${name}>`;
  return message.format(new Proxy({}, { has: () => true, get: (_, name) => valueOf(name) }));
}

await i18next.init({
  lng: language,
  fallbackLng: false,
  resources: { [language]: { translation: messages } },
  interpolation: { escapeValue: false },
  missingInterpolationHandler: (_, match) => `<${match[1].split(",")[0].trim()}>`,
  parseMissingKeyHandler: (key) => {
    throw new Error(`${key} is missing`);
  },
});
const format = library === "icu" ? withIcu : withI18next;
const texts = keysOf(messages).map((key) => [key, COUNTS.map((count) => format(key, count))]);
console.log(JSON.stringify(Object.fromEntries(texts)));
