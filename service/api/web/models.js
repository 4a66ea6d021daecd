// Follows the models' states while something waits, to tell when one is being fetched.

import { getJson } from "./api.js";
import { currentTranslation } from "./request.js";
import { latestOnly, pause } from "./retrying.js";
import { memoized, state, update, watch } from "./state.js";

const POLLING_MS = 700;

export function loadingNotice() {
  const names = state.models.filter((model) => model.state === "loading").map(({ name }) => name);
  return names.length
    ? `The server is fetching and loading ${names.join(" and ")} for its first use.`
    : null;
}

const poll = latestOnly(async (signal, isWaiting) => {
  // It asks once more when the wait is over, as that may have ended with a load.
  if (!isWaiting && state.models.every((model) => model.state === "loaded")) return;
  do {
    if (isWaiting || !loadingNotice()) await pause(POLLING_MS, signal);
    try {
      update({ models: (await getJson("v1/models", signal)).models });
    } catch {
      await pause(POLLING_MS, signal); // What is waiting reports the problem.
    }
  } while (isWaiting);
});

const followWaiting = memoized(poll);

watch(() => {
  const hasWaitingDocument = state.documents.some(
    ({ phase, done }) => phase === "running" && !done,
  );
  followWaiting(
    !state.needsKey && (currentTranslation()?.phase === "waiting" || hasWaitingDocument),
  );
});
