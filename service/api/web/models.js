// Follows the models' states while something waits, to tell how far one has been fetched.

import { getJson } from "./api.js";
import { setText } from "./dom.js";
import { currentTranslation } from "./request.js";
import { latestOnly, pause } from "./retrying.js";
import { memoized, state, update, watch } from "./state.js";

const POLLING_MS = 700;

const loading = () => state.models.filter((model) => model.state === "loading");

const megabytes = (bytes) => (bytes / 1e6).toFixed(1);

/** Whether a document has not begun, or has been put back in the queue with a reason. */
export const mayAwaitModel = ({ phase, done, notice }) =>
  !done && (phase === "running" || (phase === "queued" && notice !== null));

export function loadingNotice() {
  const names = loading().map(({ name }) => name);
  return names.length
    ? `The server is fetching and loading ${names.join(" and ")} for its first use.`
    : null;
}

/** Fills a line that has a bar and a caption, or hides it while nothing is downloaded. */
export function drawDownload(line, isWaiting) {
  const downloads = isWaiting ? loading().flatMap(({ download }) => download ?? []) : [];
  const [bar, caption] = line.children;
  const sum = (field) => downloads.reduce((total, one) => total + one[field], 0);
  const size = downloads.every(({ bytes }) => bytes) ? sum("bytes") : 0;
  line.hidden = !downloads.length;
  if (size) bar.value = sum("bytes_done") / size;
  else bar.removeAttribute("value");
  const extent = size ? `of ${megabytes(size)} MB` : "MB so far";
  setText(caption, downloads.length ? `${megabytes(sum("bytes_done"))} ${extent}` : "");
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
  const hasWaitingDocument = state.documents.some(mayAwaitModel);
  followWaiting(
    !state.needsKey && (currentTranslation()?.phase === "waiting" || hasWaitingDocument),
  );
});
