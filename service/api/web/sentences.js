// Divides a text and its translation into pairs of sentences, for correcting them one by one.

const segmenter = new Intl.Segmenter(undefined, { granularity: "sentence" });

/** `known` has the spans of each sentence's words, where the server has told its sentences. */
function sentencesOf(text, known) {
  const extents = known.map((spans) => spans.filter(Boolean)).filter((spans) => spans.length);
  // The browser also cuts after "Dr.".
  const isWithin = (cut) => extents.some((spans) => spans[0].start < cut && cut < spans.at(-1).end);
  const cuts = [...segmenter.segment(text)].map(({ index }) => index).filter((c) => !isWithin(c));
  return cuts.map((cut, index) => text.slice(cut, cuts[index + 1]).trim()).filter(Boolean);
}

/** Each `source` with its `target`; or the whole as one pair, if their sentences do not match. */
export function pairsOf(text, translation, places) {
  const side = (name) => (places ?? []).map((place) => place[name]);
  const sources = sentencesOf(text, side("source"));
  const targets = sentencesOf(translation, side("target"));
  return sources.length === targets.length
    ? sources.map((source, index) => ({ source, target: targets[index] }))
    : [{ source: text.trim(), target: translation.trim() }];
}
