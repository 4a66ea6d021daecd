// Translates whenever the request changes, and cancels the work on the one before.

import { post, stream } from "./api.js";
import { connect } from "./connection.js";
import { isServed, nameOf } from "./languages.js";
import { currentRequest, currentTranslation, wantsTranslation } from "./request.js";
import { latestOnly, pause, retrying, whileRetrying } from "./retrying.js";
import { memoized, state, update, watch } from "./state.js";

const ROUTE = "v1/translate/stream";
const TYPING_MS = 120;
const SPARING_MS = 1000; // Under a limit, so that a sentence is not paid for at every letter.
const INSPECTING_MS = 300; // Longer, so that typing spends less of a rate limit.
const PATIENCE_MS = 5000;
const ALTERNATIVES = 3;
const MOST_INSPECTED = 1500; // Characters.

function fresh(request) {
  return {
    request,
    phase: "waiting", // Then "arriving", and "done" or "failed".
    text: "", // As much as has arrived.
    earlierText: earlierText(request),
    notice: null, // Why it waits or has failed.
    reply: null,
    versions: null, // The translation and its alternatives, each with its attention.
    versionsNotice: null, // Why there are none.
    version: 0, // The one that is picked,
    sentence: 0, // its sentence in the map,
    word: null, // and the word of that sentence that is pointed at.
  };
}

/** While someone types, the last text stays in grey, so that the pane does not blink. */
function earlierText(request) {
  const last = state.translation;
  const isAlike =
    last && ["source", "target", "format"].every((name) => last.request[name] === request[name]);
  return isAlike ? last.text || last.earlierText : "";
}

export function updateTranslation(changes, others = {}) {
  update({ translation: { ...state.translation, ...changes }, ...others });
}

const translate = latestOnly(async (signal, request) => {
  update({ translation: request && fresh(request) });
  if (!request) return;
  await pause(state.quota || state.wasRefused ? SPARING_MS : TYPING_MS, signal);
  let wasAway = false;
  const onProblem = (problem) => {
    wasAway ||= problem.code === "unreachable";
    if (problem.code === "overloaded") update({ wasRefused: true });
    updateTranslation({
      phase: "waiting",
      text: "",
      earlierText: "",
      notice: whileRetrying(problem),
    });
  };
  try {
    const reply = await retrying(() => receive(request, signal), signal, onProblem);
    const [{ text, source }] = reply.translations;
    updateTranslation(
      { phase: "done", text, reply, notice: null },
      request.source ? {} : { detected: source },
    );
  } catch (error) {
    signal.throwIfAborted();
    await fail(request, error, signal);
  }
  if (wasAway) connect();
});

async function receive(request, signal) {
  let timer;
  const restartTimer = () => {
    clearTimeout(timer);
    const notice = "The server has been silent for a while. The page is still waiting.";
    timer = setTimeout(() => signal.aborted || updateTranslation({ notice }), PATIENCE_MS);
  };
  try {
    restartTimer();
    return await stream(ROUTE, request, signal, (deltas) => {
      restartTimer();
      const text = state.translation.text + deltas.map((delta) => delta.text).join("");
      updateTranslation({ phase: "arriving", text, notice: null });
    });
  } finally {
    clearTimeout(timer);
  }
}

/** Where the detected language is not served, the notice names it. */
async function fail(request, error, signal) {
  const mayBeLanguage = error.code === "unsupported_language" && !request.source;
  const detected = mayBeLanguage ? await detect(request.text, signal) : null;
  let notice = error.message;
  if (detected && detected !== request.target && !isServed(detected, request.target)) {
    const [source, target] = [nameOf(detected), nameOf(request.target)];
    notice = `This looks like ${source}, which this server cannot translate into ${target}. `;
    notice += "If it is another language, choose that above.";
  }
  updateTranslation(
    { phase: "failed", text: "", earlierText: "", notice },
    detected ? { detected } : {},
  );
  // The server may no longer have what the page offers.
  if (error.code === "not_found" || (error.code === "unsupported_language" && !detected)) connect();
}

async function detect(text, signal) {
  try {
    const [{ language }] = (await post("v1/detect", { text }, signal)).detections;
    return language === "und" ? null : language;
  } catch {
    signal.throwIfAborted();
    return null;
  }
}

/** A request of its own, so that the figures shown are those of translating alone. */
const inspect = latestOnly(async (signal, request) => {
  if (!request) return;
  if (request.text.length > MOST_INSPECTED) {
    return updateTranslation({
      versionsNotice: `This is shown for texts of up to ${MOST_INSPECTED} characters.`,
    });
  }
  await pause(INSPECTING_MS, signal);
  try {
    const [translation] = (await askForVersions(request, signal)).translations;
    updateTranslation({
      versions: [translation, ...(translation.alternatives ?? [])],
      versionsNotice: null,
    });
  } catch (error) {
    signal.throwIfAborted();
    updateTranslation({ versionsNotice: error.message });
  }
});

async function askForVersions(request, signal) {
  const onProblem = (problem) => updateTranslation({ versionsNotice: whileRetrying(problem) });
  const ask = (alternatives) => {
    const fields = { ...request, alignment: "words", alternatives };
    return retrying(() => stream(ROUTE, fields, signal), signal, onProblem);
  };
  try {
    return await ask(ALTERNATIVES);
  } catch (error) {
    if (error.code !== "invalid_request") throw error;
    return ask(0); // The server's --max-beams is too low for alternatives.
  }
}

const followRequest = memoized(translate);
const followResult = memoized(inspect);

watch(() => {
  followRequest(wantsTranslation() ? currentRequest() : null);
  const translation = currentTranslation();
  const isWanted = state.panels.attention || state.panels.alternatives;
  followResult(
    isWanted && translation?.phase === "done" && !translation.versions ? translation.request : null,
  );
});

export const translateAgain = () => translate(currentRequest());
