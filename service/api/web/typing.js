// Carries a translation over to the next request, so that it keeps still while someone types.

const MOST_AT_A_KEY = 4; // Characters. An input method may replace a few at once.
const MOST_PREVIOUS = 10_000; // The server's limit.
const SENTENCE_END = /(\p{Sentence_Terminal}["'\p{Pi}\p{Pf}\p{Pe}]*|\n)\s*$/u;
// Where a script has no spaces, each character may end a word.
const WORD_END = /[\s,;:、，\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]$/u;

const NOTHING = {
  earlierText: "", // It is shown until there is more, so that the pane does not blink.
  isTyped: false, // Whether one key has made this text of the last one.
  previous: "", // The server's last wording, to which it is asked to keep.
  isGrowing: false, // Whether more keys are likely to follow.
  wholeWords: null, // The growing text, up to its last finished word.
};

/** Whether one key can have made `after` of `before`, unlike a paste or a new text. */
function isKeystroke(before, after) {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const kept = head + tail;
  return kept > 0 && Math.max(before.length, after.length) - kept <= MOST_AT_A_KEY;
}

/** What the translation of `request` takes over from the `last` one. */
export function carriedOver(last, request, hasPick) {
  const isSame = (name) => last.request[name] === request[name];
  if (!last || !["source", "target", "format"].every(isSame)) return NOTHING;
  const earlierText = textSoFar(last) || last.earlierText;
  const [before, text] = [last.request.text, request.text];
  // The last wording must not outweigh a new term or example.
  const names = Object.keys({ ...last.request, ...request }).filter((name) => name !== "text");
  if (before === text || !names.every(isSame) || !isKeystroke(before, text)) {
    return { ...NOTHING, earlierText };
  }
  if (request.format) return { ...NOTHING, earlierText, isTyped: true }; // It takes no `previous`.

  const isAtEnd = text.startsWith(before) || before.startsWith(text);
  const isGrowing = !(isAtEnd && SENTENCE_END.test(text));
  // A pick fits only the wording that it was made for, which other steering could change.
  if (hasPick)
    return { ...NOTHING, earlierText, isTyped: true, previous: last.previous, isGrowing };

  const previous = last.reply?.translations[0].text ?? last.previous;
  let wholeWords = last.wholeWords && text.startsWith(last.wholeWords) ? last.wholeWords : null;
  if (text.startsWith(before) && WORD_END.test(text)) wholeWords = text.trimEnd();
  return { earlierText, isTyped: true, previous, isGrowing, wholeWords };
}

/** The text to show. That of a typed change replaces the earlier one only once it is longer. */
export function textSoFar({ phase, text, earlierText, isTyped }) {
  const isBehind = phase === "arriving" && isTyped && text.length < earlierText.length;
  return phase === "waiting" || isBehind ? earlierText : text;
}

/** The request as it is sent: with the wording to keep to, if there is one. */
export function steered({ request, previous }) {
  return previous.trim() && previous.length <= MOST_PREVIOUS ? { ...request, previous } : request;
}
