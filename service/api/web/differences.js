// Finds the words in which versions of a text differ.

const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

/** The indexes of either list's items that are outside their longest common subsequence. */
function unshared(first, second) {
  const lengths = [...first, null].map(() => new Uint16Array(second.length + 1));
  for (let i = first.length - 1; i >= 0; i--) {
    for (let j = second.length - 1; j >= 0; j--) {
      lengths[i][j] =
        first[i] === second[j]
          ? lengths[i + 1][j + 1] + 1
          : Math.max(lengths[i + 1][j], lengths[i][j + 1]);
    }
  }
  const [ofFirst, ofSecond] = [[], []];
  for (let i = 0, j = 0; i < first.length || j < second.length; ) {
    if (first[i] === second[j]) [i, j] = [i + 1, j + 1];
    else if (i < first.length && lengths[i + 1][j] === lengths[i][j]) ofFirst.push(i++);
    else ofSecond.push(j++);
  }
  return [ofFirst, ofSecond];
}

/** For each text, the spans of its words that differ from the first; for that, from any other. */
export function differences(texts) {
  const [original, ...others] = texts.map((text) =>
    [...segmenter.segment(text)].filter(({ segment }) => segment.trim()),
  );
  const wordsOf = (segments) => segments.map(({ segment }) => segment);
  const compared = others.map((other) => unshared(wordsOf(original), wordsOf(other)));
  const changed = [compared.flatMap(([lost]) => lost), ...compared.map(([, added]) => added)];
  return [original, ...others].map((segments, version) =>
    segments
      .filter((_, word) => changed[version].includes(word))
      .map(({ segment, index }) => ({ start: index, end: index + segment.length })),
  );
}
