// Carries a picked alternative over to later translations, while the text keeps its sentences.
// A pick has the `request` that it was made for, the `original` translation and the `picked` one.

const wordsOf = (sentence) => sentence.source_tokens.join(" ");

/** Whether the request still has the text that the pick was made for, in the same languages. */
export function isStillAsked(pick, request) {
  return (
    request.text.includes(pick.request.text.trim()) &&
    ["target", "format"].every((name) => request[name] === pick.request[name])
  );
}

/** The version with the pick in place of the original wording, or null if it lacks that. */
export function withPick(version, { original, picked }) {
  if (!version.text.includes(original.text.trim())) return null;
  const text = version.text.replace(original.text.trim(), () => picked.text.trim());
  if (!version.alignment) return { text };
  const first = wordsOf(original.alignment[0]);
  const start = version.alignment.findIndex((sentence) => wordsOf(sentence) === first);
  if (start < 0) return null;
  const alignment = [...version.alignment];
  alignment.splice(start, original.alignment.length, ...picked.alignment);
  return { text, alignment };
}

/** A translation's `versions`, and the `version` to show: the one with the pick, if that fits. */
export function versionsOf(translation, pick) {
  const all = [translation, ...(translation.alternatives ?? [])];
  if (!pick || !withPick(translation, pick)) return { versions: all, version: 0 };
  const kept = [translation, ...all.map((one) => withPick(one, pick) ?? one)];
  const isFirst = (one, index) => kept.findIndex(({ text }) => text === one.text) === index;
  return { versions: kept.filter(isFirst), version: 1 };
}
