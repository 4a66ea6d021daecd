// The list of documents, and the ways to add one.

import { isConnected } from "./connection.js";
import { byId, counted, element, setAvailable, setText } from "./dom.js";
import { addDocument, removeDocument, resultOf } from "./jobs.js";
import { nameOf } from "./languages.js";
import { drawDownload, loadingNotice, mayAwaitModel } from "./models.js";
import { memoized, state, update, watch } from "./state.js";

const STATUSES = {
  sending: "Sending…",
  queued: "Waiting for its turn…",
  running: "Starting…",
  done: "Done",
  removing: "Removing…",
};

const list = byId("document-list");
const rows = new Map(); // By the document's id. A row is kept, so that it keeps the focus.

function translatedName({ name, target }) {
  return name.replace(/\.pot$/i, ".po").replace(/\.[^.]*$/, (suffix) => `.${target}${suffix}`);
}

function statusOf(one) {
  const { phase, done, total, notice, target } = one;
  if (mayAwaitModel(one) && loadingNotice()) return loadingNotice();
  if (notice) return notice;
  if (phase === "done" && !total) {
    return `Nothing was translated: it looks like ${nameOf(target)} already, or has no text.`;
  }
  if (phase === "running" && total)
    return `${done.toLocaleString("en")} of ${counted(total, "sentence")}`;
  return STATUSES[phase];
}

function makeRow(id) {
  const item = byId("document-row").content.firstElementChild.cloneNode(true);
  const [line, download, warnings] = item.children;
  const [name, progress, status, save, dismiss] = line.children;
  const drawWarnings = memoized((all) => {
    const lines = all.map(({ where, message }) => (where ? `${where}: ${message}` : message));
    warnings.replaceChildren(...lines.map((text) => element("li", {}, text)));
  });
  dismiss.onclick = ({ detail: clicks }) => {
    if (clicks > 1) return; // The first click has moved this row under the pointer.
    removeDocument(id);
    byId("pick").focus();
  };
  list.append(item);

  function draw(one) {
    const isOver = one.phase === "done" || one.phase === "failed";
    setText(name, `${one.name} into ${nameOf(one.target)}`);
    setText(status, statusOf(one));
    // Progress would be announced twice a second.
    status.ariaLive = isOver || one.notice ? "polite" : "off";
    status.classList.toggle("error", one.phase === "failed");
    drawDownload(download, mayAwaitModel(one));
    progress.hidden = isOver || !download.hidden;
    progress.ariaLabel = `Progress of ${one.name}`;
    if (one.total) progress.value = one.done / one.total;
    save.hidden = !resultOf(id);
    if (resultOf(id)) Object.assign(save, { href: resultOf(id), download: translatedName(one) });
    setText(save, `Save ${translatedName(one)}`);
    setText(dismiss, isOver ? "Remove" : "Cancel");
    dismiss.hidden = one.phase === "removing";
    dismiss.ariaLabel = `${dismiss.textContent} ${one.name}`;
    drawWarnings(one.warnings);
  }
  return { item, draw };
}

watch(() => {
  for (const [id, { item }] of rows) {
    if (state.documents.some((one) => one.id === id)) continue;
    item.remove();
    rows.delete(id);
  }
  for (const one of state.documents) {
    if (!rows.has(one.id)) rows.set(one.id, makeRow(one.id));
    rows.get(one.id).draw(one);
  }
  const suffixes = state.server?.suffixes ?? [];
  byId("file").accept = suffixes.join(",");
  setText(byId("suffixes"), suffixes.join(" "));
  setAvailable(byId("pick"), isConnected());
  document.body.classList.toggle("dropping", state.isDropping);
});

function add(files) {
  if (!isConnected()) return;
  for (const file of files) addDocument(file);
  list.lastElementChild?.scrollIntoView({ block: "nearest" });
}

byId("pick").onclick = () => isConnected() && byId("file").click();
byId("file").onchange = ({ target }) => {
  add(target.files);
  target.value = ""; // Or picking the same file again would do nothing.
};
document.ondragover =
  document.ondragleave =
  document.ondrop =
    (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      update({ isDropping: event.type === "dragover" && isConnected() });
      if (event.type === "drop") add(event.dataTransfer.files);
    };
