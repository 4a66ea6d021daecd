// Finds the words of the attention map in the two texts, which also hold markup and spaces.

import { read, UNKNOWN } from "./reading.js";
import { currentResult, currentTranslation } from "./request.js";
import { memoized } from "./state.js";

const isWord = (text) => /[\p{L}\p{N}]/u.test(text);
const lettersIn = (characters) =>
  characters.filter(({ value }) => isWord(value) || value === UNKNOWN).length;

/** The indexes of `characters` at which the word stands, and no other sentence's does. */
function startsOf(word, characters) {
  const fits = (found, { value }) =>
    found && !found.isTaken && (found.value === value || found.value === UNKNOWN);
  return [...characters.keys()].filter((start) =>
    word.every((wanted, offset) => fits(characters[start + offset], wanted)),
  );
}

/** Each word's span, with null for punctuation; or null unless the whole sentence is there. */
function take(words, characters) {
  const wanted = [...words.entries()].filter(([, word]) => lettersIn(word));
  const starts = words.map((word) => startsOf(word, characters));
  let position = 0;
  for (const [index, word] of wanted) {
    const start = starts[index].find((start) => start >= position);
    if (start === undefined) return null;
    position = start + word.length;
  }
  // Going back from the last word passes over earlier text that only looks like the first ones.
  const spans = words.map(() => null);
  for (const [index, word] of wanted.reverse()) {
    position = starts[index].findLast((start) => start + word.length <= position);
    const found = characters.slice(position, position + word.length);
    for (const character of found) character.isTaken = true;
    spans[index] = { start: found[0].start, end: found.at(-1).end };
  }
  return spans;
}

/** For each sentence, the span in `text` of each of its words. */
export function locate(sentences, text, format) {
  const { body, attributes } = read(text, format);
  return sentences.map((tokens) => {
    const words = tokens.map((token) => read(token, format).body);
    // A sentence that is a whole attribute must not take the same words from the body.
    const whole = attributes.filter((value) => lettersIn(value) === lettersIn(words.flat()));
    for (const characters of [...whole, body, ...attributes]) {
      const spans = take(words, characters);
      if (spans) return spans;
    }
    return words.map(() => null);
  });
}

const placesOf = memoized((request, result) => {
  if (!result?.alignment) return null;
  const sources = locate(
    result.alignment.map((one) => one.source_tokens),
    request.text,
    request.format,
  );
  const targets = locate(
    result.alignment.map((one) => one.target_tokens),
    result.text,
    request.format,
  );
  return sources.map((source, index) => ({ source, target: targets[index] }));
});

/** For each sentence of the current result, the spans of its `source` and `target` words. */
export const currentPlaces = () => placesOf(currentTranslation()?.request, currentResult());

/** The source word that a target word attended to most. A word never comes from punctuation. */
export function sourceOf({ source_tokens: sources, target_tokens: targets, weights }, row) {
  const candidates = weights[row].map((weight, column) =>
    isWord(sources[column]) || !isWord(targets[row]) ? weight : 0,
  );
  return candidates.indexOf(Math.max(...candidates));
}
