// Shows how much is left of the key's monthly quota, if it has one.

import { getJson } from "./api.js";
import { isConnected } from "./connection.js";
import { byId, counted, setText } from "./dom.js";
import { currentTranslation } from "./request.js";
import { latestOnly } from "./retrying.js";
import { memoized, state, update, watch } from "./state.js";

const POLLING_MS = 20_000;

const ask = latestOnly(async (signal, server) => {
  if (!server) return;
  try {
    const { characters, monthly_characters: limit } = await getJson("v1/usage", signal);
    update({ quota: limit === null ? null : { left: Math.max(0, limit - characters), limit } });
  } catch {
    // The last figure stays. A translation reports the problem, if it has it too.
  }
});

function describe({ left, limit }) {
  return `${left.toLocaleString("en")} of ${counted(limit, "character")} left this month`;
}

const followSpending = memoized(ask);

watch(() => {
  const translation = currentTranslation();
  const phases = state.documents.map(({ phase }) => phase).join();
  // Without a quota, it asks once for each connection.
  const hasFailed = translation?.phase === "failed";
  const spending = [translation?.reply, translation?.versions, hasFailed, phases];
  followSpending(isConnected() && state.server, ...spending.map((one) => state.quota && one));

  byId("quota").hidden = !state.quota;
  setText(byId("quota"), state.quota ? describe(state.quota) : "");
});

// Other clients spend the same quota.
const refresh = () => state.quota && isConnected() && !document.hidden && ask(state.server);
window.onfocus = window.ononline = refresh;
setInterval(refresh, POLLING_MS);
