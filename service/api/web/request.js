// What the state asks the server for, and the result that answers just that.

import { isConnected } from "./connection.js";
import { guessFormat } from "./formats.js";
import { pairKey } from "./languages.js";
import { memoized, state } from "./state.js";
import { chosenGlossary, parseTerms, typedTerms } from "./terms.js";

// A last argument only tells `memoized` that a stored glossary has changed.
const optionsOf = memoized((source, target, examples, glossaryId, lines) => {
  const options = { ...(source !== "auto" && { source }), target, ...(examples && { examples }) };
  if (glossaryId) return { ...options, glossary_id: glossaryId };
  const { entries, count } = parseTerms(lines);
  return count ? { ...options, glossary: entries } : options;
});

const requestOf = memoized((text, format, options) => ({
  text,
  ...options,
  ...(format !== "text" && { format }),
  whole_sentences: true, // What is sent token by token can only be warned of, and not repaired.
}));

/** For text and files alike. */
export function currentOptions() {
  const id = chosenGlossary()?.id;
  const [examples, lines] = [state.examples[pairKey()], id ? "" : typedTerms()];
  return optionsOf(state.source, state.target, examples, id, lines, state.glossaryEdits);
}

/** It stays the same object until something in it changes. */
export function currentRequest() {
  return requestOf(
    state.text,
    state.format === "auto" ? guessFormat(state.text) : state.format,
    currentOptions(),
  );
}

export const wantsTranslation = () => isConnected() && /\S/.test(state.text);

/** Null unless it answers the current request. So nothing outdated is drawn, clicked or copied. */
export function currentTranslation() {
  return wantsTranslation() && state.translation?.request === currentRequest()
    ? state.translation
    : null;
}

/** The finished translation, or the alternative that was picked in its place. */
export function currentResult() {
  const translation = currentTranslation();
  if (translation?.phase !== "done") return null;
  return translation.versions?.[translation.version] ?? translation.shown;
}
