// The glossary that applies to the current pair.

import { assumedSource, isServed, languageOf, pairKey } from "./languages.js";
import { memoized, state } from "./state.js";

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

/** The entries, and what is wrong with the first line that is none. */
export const parseTerms = memoized((lines) => {
  const entries = new Map();
  let problem = null;
  for (const [index, line] of lines.split("\n").entries()) {
    const sides = line.trim().match(/^([^=\t]+)[=\t]+(.*)$/) ?? [];
    const [, term, translation] = sides.map((side) => side.trim());
    const unused = `Line ${index + 1} is not used`;
    if (entries.has(term)) problem ??= `${unused}: “${term}” already has a translation.`;
    else if (term && translation) entries.set(term, translation);
    else if (line.trim()) problem ??= `${unused}: write it as term = translation.`;
  }
  return { entries: Object.fromEntries(entries), count: entries.size, problem };
});
