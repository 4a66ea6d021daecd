// The glossary that applies to the current pair.

import { assumedSource, pairKey } from "./languages.js";
import { memoized, state } from "./state.js";

export const typedTerms = () => state.typedTerms[pairKey()] ?? "";

export function storedForPair() {
  const [source, target] = [assumedSource(), state.target];
  return (state.glossaries ?? []).filter(
    (glossary) => glossary.source === source && glossary.target === target,
  );
}

export const chosenGlossary = () =>
  storedForPair().find(({ id }) => id === state.glossaryIds[pairKey()]);

/** The entries, and what is wrong with the first line that is none. */
export const parseTerms = memoized((lines) => {
  const entries = [];
  let problem = null;
  for (const [index, line] of lines.split("\n").entries()) {
    const sides = line.trim().match(/^([^=\t]+)[=\t]+(.*)$/) ?? [];
    const [, term, translation] = sides.map((side) => side.trim());
    if (term && translation) entries.push([term, translation]);
    else if (line.trim())
      problem ??= `Line ${index + 1} is not used: write it as term = translation.`;
  }
  return { entries: Object.fromEntries(entries), count: entries.length, problem };
});
