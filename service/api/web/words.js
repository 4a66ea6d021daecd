// Finds the words of the attention map in the two texts, which also hold markup and spaces.

import { currentResult, currentTranslation } from "./request.js";
import { memoized } from "./state.js";

const TAGS = /<[^<>]*>/g;
const MARKUP = { html: TAGS, xml: TAGS, markdown: /<[^<>]*>|\]\([^()]*\)|```[^]*?```/g };

const isWord = (text) => /[\p{L}\p{N}]/u.test(text);
const blank = (text) => " ".repeat(text.length);

/** Without the differences that the server makes before a model reads a text. The length stays. */
function plain(text) {
  const lowered = text.replace(/\p{Lu}/gu, (capital) =>
    capital.toLowerCase().slice(0, capital.length),
  );
  return lowered.replaceAll("’", "'").replace(/\s/g, " ");
}

/** Each word's span, with null for punctuation. All are null unless the whole sentence is there. */
function locateSentence(words, text) {
  const spans = words.map(() => null);
  const wanted = words.map((word, index) => [plain(word), index]).filter(([word]) => isWord(word));
  let position = 0;
  for (const [word] of wanted) {
    const start = text.indexOf(word, position);
    if (start < 0) return spans;
    position = start + word.length;
  }
  // Going back from the last word passes over earlier text that only looks like the first ones.
  for (const [word, index] of wanted.reverse()) {
    position = text.lastIndexOf(word, position - word.length);
    spans[index] = { start: position, end: position + word.length };
  }
  return spans;
}

function locate(sentences, text, format) {
  let unclaimed = plain(MARKUP[format] ? text.replace(MARKUP[format], blank) : text);
  return sentences.map((words) => {
    const spans = locateSentence(words, unclaimed);
    for (const { start, end } of spans.filter(Boolean)) {
      unclaimed = unclaimed.slice(0, start) + " ".repeat(end - start) + unclaimed.slice(end);
    }
    return spans;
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
