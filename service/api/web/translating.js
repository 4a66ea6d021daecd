// Translates whenever the request changes, and cancels the work on the one before.

import { post, stream } from "./api.js";
import { connect } from "./connection.js";
import { isServed, nameOf, notServedNotice } from "./languages.js";
import { currentRequest, currentTranslation, wantsTranslation } from "./request.js";
import { latestOnly, pause, retrying, whileRetrying } from "./retrying.js";
import { memoized, state, update, watch } from "./state.js";
import { carriedOver, steered } from "./typing.js";
import { isStillAsked, versionsOf, withPick } from "./versions.js";

const ROUTE = "v1/translate/stream";
const TYPING_MS = 120;
const GROWING_MS = 600; // Within a sentence, as half a word has no translation.
const SPARING_MS = 1000; // Under a limit, so that a sentence is not paid for at every letter.
const INSPECTING_MS = 300; // Longer, so that typing spends less of a rate limit.
const PATIENCE_MS = 5000;
const ALTERNATIVES = 3;
const MOST_INSPECTED = 1500; // Characters.
const PICK_UNDONE = "The alternative that you picked no longer fits, and was undone.";

function fresh(request) {
  return {
    request,
    phase: "waiting", // Then "arriving", and "done" or "failed".
    text: "", // As much as has arrived.
    ...carriedOver(state.translation, request, state.pick !== null),
    notice: null, // Why it waits or has failed.
    reply: null,
    shown: null, // The reply's translation, with an earlier pick in it.
    versions: null, // The translation and its alternatives, each with its attention.
    versionsNotice: null, // Why there are none.
    version: 0, // The one that is picked,
    sentence: 0, // its sentence in the map,
    word: null, // and the word of that sentence that is pointed at.
  };
}

export function updateTranslation(changes, others = {}) {
  update({ translation: { ...state.translation, ...changes }, ...others });
}

/** Whether requests are to be few, as each one counts towards a limit. */
export const isSparing = () => Boolean(state.quota) || state.wasRefused;

const translate = latestOnly(async (signal, request) => {
  update({ translation: request && fresh(request), ...(!state.text && { pick: null }) });
  if (!request) return;
  const typingMs = state.translation.isGrowing ? GROWING_MS : TYPING_MS;
  await pause(isSparing() ? SPARING_MS : typingMs, signal);
  updateTranslation({ isGrowing: false, wholeWords: null });
  const sent = steered(state.translation);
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
    const ask = (fields) => retrying(() => receive(fields, signal), signal, onProblem);
    finish(request, await (isInspectedAtOnce(request) ? withVersions(ask, sent) : ask(sent)));
  } catch (error) {
    signal.throwIfAborted();
    await fail(request, error, signal);
  }
  if (wasAway) connect();
});

const isPanelOpen = () => state.panels.attention || state.panels.alternatives;

/** Whether one request is to bring the panels' content too, as a key pays for each request. */
function isInspectedAtOnce({ text }) {
  return state.key && (state.quota || isPanelOpen()) && text.length <= MOST_INSPECTED;
}

function finish(request, reply) {
  const [translation] = reply.translations;
  const pick = state.pick && isStillAsked(state.pick, request) ? state.pick : null;
  const kept = pick && withPick(translation, pick);
  const shown = kept ?? translation;
  const notice = state.pick && !kept ? PICK_UNDONE : null;
  const versions = translation.alignment && versionsOf(translation, pick);
  updateTranslation(
    { phase: "done", text: shown.text, reply, shown, notice, ...versions },
    { pick, ...(!request.source && { detected: translation.source }) },
  );
}

/** Shows another of the translation's versions, and keeps it for when the text goes on. */
export function pickVersion(version) {
  const { request, versions } = state.translation;
  const [original, picked] = [versions[0], versions[version]];
  updateTranslation(
    { version, text: picked.text, notice: null, sentence: 0, word: null },
    { pick: version ? { request, original, picked } : null },
  );
}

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
    notice = notServedNotice(nameOf(detected), nameOf(request.target));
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

/** Fills the panels by a request of its own, so that the figures are those of translating alone. */
const inspect = latestOnly(async (signal, request) => {
  if (!request) return;
  if (request.text.length > MOST_INSPECTED) {
    return updateTranslation({
      versionsNotice: `This is shown for texts of up to ${MOST_INSPECTED} characters.`,
    });
  }
  await pause(INSPECTING_MS, signal);
  const onProblem = (problem) => updateTranslation({ versionsNotice: whileRetrying(problem) });
  const ask = (fields) => retrying(() => stream(ROUTE, fields, signal), signal, onProblem);
  try {
    const [translation] = (await withVersions(ask, steered(state.translation))).translations;
    updateTranslation({ ...versionsOf(translation, state.pick), versionsNotice: null });
  } catch (error) {
    signal.throwIfAborted();
    updateTranslation({ versionsNotice: error.message });
  }
});

/** Has `ask` send the request, with the fields for attention and alternatives. */
async function withVersions(ask, request) {
  const aligned = { ...request, alignment: "words" };
  try {
    return await ask({ ...aligned, alternatives: ALTERNATIVES });
  } catch (error) {
    if (error.code !== "invalid_request") throw error;
    return ask(aligned); // The server's --max-beams is too low for alternatives.
  }
}

const followRequest = memoized(translate);
const followResult = memoized(inspect);

watch(() => {
  followRequest(wantsTranslation() ? currentRequest() : null);
  const translation = currentTranslation();
  const isWanted = isPanelOpen() && translation?.phase === "done" && !translation.versions;
  followResult(isWanted ? translation.request : null);
});

export const translateAgain = () => translate(currentRequest());
