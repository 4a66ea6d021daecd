// Asks what the server offers.

import { getJson } from "./api.js";
import { byId, counted, setText } from "./dom.js";
import { servedPair } from "./languages.js";
import { latestOnly, retrying, whileRetrying } from "./retrying.js";
import { startAfresh, state, update, watch } from "./state.js";

const ROUTES = ["v1/languages", "v1/models", "frontend/settings"];

/** Also after the server was away, as it may have come back with other models. */
export const connect = latestOnly(async (signal) => {
  const ask = () => Promise.all(ROUTES.map((route) => getJson(route, signal)));
  const onProblem = (problem) => update({ connectionProblem: whileRetrying(problem) });
  try {
    const [{ languages }, { models }, settings] = await retrying(ask, signal, onProblem);
    languages.sort((a, b) => a.name.localeCompare(b.name));
    const server = { languages, suffixes: settings.supportedFilesFormat };
    const pair = servedPair(state.source, state.target, languages);
    // Only an accepted key clears the page, so that a mistyped one costs nobody their work.
    if (state.owner && state.owner !== state.key) return startAfresh({ owner: state.key });
    update({ owner: state.key, server, models, ...pair, connectionProblem: null });
  } catch (error) {
    signal.throwIfAborted();
    update({ connectionProblem: error.code === "unauthorized" ? null : error.message });
  }
});

export const isConnected = () => state.server !== null && !state.needsKey;

function describe(models) {
  if (!models.length) return "";
  const loaded = models.filter((model) => model.state === "loaded");
  const all = models.length === 1 ? models[0].name : counted(models.length, "model");
  const count = loaded.length < models.length ? `${all}, ${loaded.length} loaded` : all;
  // The precision is settled only by loading.
  return loaded.length ? `${count} · ${loaded[0].device} · ${loaded[0].precision}` : count;
}

watch(() => {
  setText(byId("engine"), describe(state.models));
  const notices = new Set(state.models.flatMap((model) => model.notices));
  setText(byId("server-notices"), [...notices].join("\n"));
  setText(byId("connection-problem"), state.server ? "" : (state.connectionProblem ?? ""));
});
