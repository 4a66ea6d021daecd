// Buttons that copy a text.

import { setAvailable, setText } from "./dom.js";
import { state, update, watch } from "./state.js";

const CONFIRMING_MS = 1500;

/** The button is available only while `currentText` gives something. */
export function offerCopy(button, currentText) {
  const label = button.textContent;
  watch(() => {
    const text = currentText();
    const isRecent = state.copied?.button === button.id && state.copied.text === text;
    setAvailable(button, Boolean(text));
    setText(button, isRecent ? state.copied.outcome : label);
  });
  button.onclick = async () => {
    const text = currentText();
    if (!text) return;
    const copied = {
      button: button.id,
      text,
      outcome: (await copy(text)) ? "Copied" : "Not allowed to copy",
    };
    update({ copied });
    setTimeout(() => state.copied === copied && update({ copied: null }), CONFIRMING_MS);
  };
}

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return copyByCommand(text); // Browsers offer the clipboard only on HTTPS and localhost.
  }
}

function copyByCommand(text) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return isCopied;
}
