// Translates a growing text after each word, until the pause that brings the checked translation.

import { post } from "./api.js";
import { currentTranslation } from "./request.js";
import { latestOnly } from "./retrying.js";
import { memoized, state, update, watch } from "./state.js";
import { isSparing, updateTranslation } from "./translating.js";
import { steered } from "./typing.js";

const draft = latestOnly(async (signal, text) => {
  if (!text) return;
  const fields = { ...steered(state.translation), text, unfinished: true };
  try {
    const [{ text: wording }] = (await post("v1/translate", fields, signal)).translations;
    // What is held back may already be shown, and then it stays.
    if (state.translation.previous.startsWith(wording)) return;
    updateTranslation({ previous: wording, earlierText: wording });
  } catch (error) {
    signal.throwIfAborted();
    // The request for the whole text reports any problem.
    if (error.code === "overloaded") update({ wasRefused: true });
  }
});

const followWords = memoized(draft);

watch(() => {
  const translation = currentTranslation();
  followWords(translation?.isGrowing && !isSparing() ? translation.wholeWords : null);
});
