// The current request as a curl command.

import { offerCopy } from "./copying.js";
import { byId } from "./dom.js";
import { currentRequest, currentTranslation } from "./request.js";
import { memoized, state, watch } from "./state.js";
import { steered } from "./typing.js";

const MOST_SHOWN = 5000; // Characters. Laying out more would slow typing down.

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** The key is left to a variable, so that the command is safe to share. */
const commandOf = memoized((request, previous, hasKey) =>
  [
    `curl -N ${quoted(new URL("v1/translate/stream", location).href)}`,
    ...(hasKey ? ['-H "Authorization: Bearer $DRAGOMAN_API_KEY"'] : []),
    `-d ${quoted(JSON.stringify(steered({ request, previous })))}`,
  ].join(" \\\n  "),
);

function currentCommand() {
  const previous = currentTranslation()?.previous ?? "";
  return state.server ? commandOf(currentRequest(), previous, Boolean(state.key)) : "";
}

const drawCommand = memoized((command) => {
  byId("curl").textContent =
    command.length > MOST_SHOWN ? `${command.slice(0, MOST_SHOWN)}…` : command;
});

watch(() => drawCommand(currentCommand()));
offerCopy(byId("copy-curl"), currentCommand);
