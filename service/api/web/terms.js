// The glossary that applies to the current pair.

import { assumedSource, isServed, languageOf, nameOf, nameOfPair, pairKey } from "./languages.js";
import { state } from "./state.js";

export const typedTerms = () => state.typedTerms[pairKey()] ?? "";

/** The pair of a stored glossary that the server would use. One for `pt-BR` also serves `pt`. */
export function usedPair({ pairs }) {
  const fitting = pairs.filter(
    ({ source, target }) =>
      languageOf(source) === languageOf(assumedSource()) &&
      languageOf(target) === languageOf(state.target),
  );
  return fitting.find(({ target }) => target === state.target) ?? fitting[0];
}

export function storedForPair() {
  return isServed(assumedSource(), state.target) ? (state.glossaries ?? []).filter(usedPair) : [];
}

/** None while the language is detected: the server would take any text to be in the glossary's. */
export function chosenGlossary() {
  if (state.source === "auto") return undefined;
  return storedForPair().find(({ id }) => id === state.glossaryIds[pairKey()]);
}

/** Says why terms that were chosen or typed do not apply, if they do not. */
export function unusedTermsNotice() {
  const id = state.glossaryIds[pairKey()];
  if (!state.server || chosenGlossary() || id === "") return "";
  if (id) return whyNotUsed(id);
  if (typedTerms().trim()) return "";
  const pair = nameOfPair(pairKey());
  const other = state.glossaries?.find(({ id }) => Object.values(state.glossaryIds).includes(id));
  if (other) return `The glossary “${other.name}” is not used for ${pair}.`;
  const hasOthers = Object.values(state.typedTerms).some((lines) => lines.trim());
  return hasOthers ? `The terms that you typed are not used for ${pair}.` : "";
}

function whyNotUsed(id) {
  if (state.isStoreDown) return "The chosen glossary is not used, as the server cannot read it.";
  if (!state.glossaries) return "";
  const found = storedForPair().find((one) => one.id === id);
  if (!found) return "The chosen glossary is not used, as it is no longer found on the server.";
  const remedy = `Choose ${nameOf(assumedSource())} above to use it.`;
  return `The glossary “${found.name}” is not used while the language is detected. ${remedy}`;
}

const SIGN = "(?:=+>?|-+>|→)";
// The first of these that a line has divides it: a tab, a sign between spaces, or any sign.
const DIVIDERS = [`(?:\\s${SIGN})? *\\t(?: *${SIGN}\\s)?`, `\\s${SIGN}\\s`, SIGN].map(
  (pattern) => new RegExp(pattern),
);

function sidesOf(line) {
  const divider = DIVIDERS.find((one) => one.test(line));
  return (divider ? line.split(divider) : [line]).map((side) => side.trim());
}

/** Writes entries as lines. A tab divides those that have a sign of their own. */
export function linesOf(entries) {
  const lineOf = (sides) => sides.join(new RegExp(SIGN).test(sides.join()) ? "\t" : " = ");
  return Object.entries(entries).map(lineOf).join("\n");
}

/** The entries, and what is wrong with the first line that is none. */
export function parseTerms(lines) {
  const entries = new Map();
  let problem = null;
  for (const [index, line] of lines.split("\n").entries()) {
    const [term, translation, ...others] = sidesOf(line.trim());
    const unused = `Line ${index + 1} is not used`;
    if (others.length) problem ??= `${unused}: it has more than a term and its translation.`;
    else if (entries.has(term)) problem ??= `${unused}: “${term}” already has a translation.`;
    else if (term && translation) entries.set(term, translation);
    else if (line.trim()) problem ??= `${unused}: write it as term = translation.`;
  }
  return { entries: Object.fromEntries(entries), count: entries.size, problem };
}
