// Other translations to pick from. The first one stays in the list.

import { byId, element, setText } from "./dom.js";
import { currentTranslation } from "./request.js";
import { memoized, watch } from "./state.js";
import { updateTranslation } from "./translating.js";

const list = byId("versions");

function choice({ text, score }, version) {
  const onchange = () => updateTranslation({ version, sentence: 0, word: null });
  const radio = element("input", { type: "radio", name: "version", onchange });
  const note = element(
    "span",
    { className: "muted" },
    version ? `Score ${score.toFixed(2)}` : "Original",
  );
  return element(
    "label",
    {},
    radio,
    element("bdi", { lang: currentTranslation().request.target }, text),
    note,
  );
}

const drawChoices = memoized((versions) =>
  list.replaceChildren(...(versions?.length > 1 ? versions.map(choice) : [])),
);

function noteOf(translation) {
  if (!translation?.versions)
    return translation?.versionsNotice ?? "Other ways to say it appear here.";
  return translation.versions.length > 1 ? "" : "There are none for this text.";
}

watch(() => {
  const translation = currentTranslation();
  setText(byId("alternatives-note"), noteOf(translation));
  drawChoices(translation?.versions);
  list
    .querySelectorAll("input")
    .forEach((radio, version) => (radio.checked = version === translation.version));
});
