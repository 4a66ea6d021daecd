// Translates as the user types. Each new request cancels the one before.

import { Api, Problem } from "./api.js";
import { Pickers } from "./pickers.js";
import { byId, copy, showAlternatives, showAttention, showFigures, showMessages } from "./view.js";

const TYPING_MS = 120;
const RETRY_MS = 1000;
const ALTERNATIVES = 3;
const MOST_INSPECTED = 1500; // Characters for which attention and alternatives are fetched.

const [api, pickers] = [new Api(), new Pickers()];
const [input, output] = [byId("input"), byId("output")];
let [running, uploading] = [new AbortController(), new AbortController()];
let timer;
let connected = false;

async function connect() {
  try {
    const [{ languages }, { models }] = await Promise.all([api.get("v1/languages"), api.get("v1/models")]);
    pickers.fill(languages);
    const { name, device, precision } = models[0];
    byId("engine").textContent = `${models.length > 1 ? `${models.length} models` : name} · ${device} · ${precision}`;
    byId("key-form").hidden = connected = true;
    input.focus();
    translate();
  } catch (error) {
    fail(error);
    if (error.code !== "unauthorized") setTimeout(connect, RETRY_MS);
  }
}

function fail(error) {
  if (error.name === "AbortError") return;
  const needsKey = error.code === "unauthorized";
  if (needsKey) {
    byId("key-form").hidden = false;
    byId("key").focus();
  }
  const message = error instanceof Problem ? error.message : "The server cannot be reached.";
  showMessages("error", needsKey && !api.key ? [] : [message]);
}

function readOptions() {
  const terms = byId("glossary").value.split("\n").flatMap((line, index) => {
    const [, term, translation] = line.match(/^\s*(\S.*?)\s*[=\t]\s*(\S.*?)\s*$/) ?? [];
    if (!term && line.trim()) throw new Problem({ detail: `Glossary, line ${index + 1}: write term = translation.` });
    return term ? [[term, translation]] : [];
  });
  return { ...pickers.pair, ...(terms.length ? { glossary: Object.fromEntries(terms) } : {}) };
}

function translateSoon() {
  running.abort();
  clearTimeout(timer);
  output.classList.add("stale");
  timer = setTimeout(translate, TYPING_MS);
}

async function translate() {
  running.abort();
  clearTimeout(timer);
  if (!connected) return;
  const { signal } = (running = new AbortController());
  try {
    const request = { text: input.value, ...readOptions() };
    byId("curl").textContent = api.asCurl(request);
    output.lang = request.target;
    if (!request.text.trim()) return showResult(null);

    // The old translation stays, greyed, until the new one starts, so that the pane does not blink.
    output.classList.add("stale");
    output.ariaBusy = "true";
    const reply = await api.stream(request, signal, (text) => {
      if (output.classList.contains("stale")) output.replaceChildren();
      output.classList.remove("stale");
      output.append(text);
    });
    showResult(reply);
    await inspect(request, signal);
  } catch (error) {
    if (signal.aborted) return;
    if (output.classList.contains("stale") || output.ariaBusy) showResult(null);
    fail(error);
  }
}

function showResult(reply) {
  const translation = reply?.translations[0];
  output.textContent = translation?.text ?? "";
  output.classList.remove("stale");
  output.ariaBusy = null;
  pickers.showDetected(translation?.source);
  showFigures(reply);
  showMessages("warning", translation?.warnings.map(({ message }) => message) ?? []);
  if (!reply) showInspection({}, "Other ways to say it appear here.");
}

/** A request of its own, so that the figures shown are those of translating alone. */
async function inspect(request, signal) {
  const wanted = { alignment: byId("attention").open, alternatives: byId("alternatives").open ? ALTERNATIVES : 0 };
  if (request.text.length > MOST_INSPECTED) {
    return showInspection({}, `Alternatives and attention are shown for up to ${MOST_INSPECTED} characters.`);
  }
  const reply = wanted.alignment || wanted.alternatives ? await api.translate({ ...request, ...wanted }, signal) : null;
  showInspection(reply?.translations[0] ?? {}, "There are none for this text.");
}

function showInspection({ alternatives = [], alignment = [] }, note) {
  showAlternatives(alternatives, note, (text) => (output.textContent = text));
  showAttention(alignment);
}

async function translateFile(file) {
  if (!file || !connected) return;
  uploading.abort();
  uploading = new AbortController();
  const link = byId("download");
  link.hidden = true;
  URL.revokeObjectURL(link.href);
  try {
    const options = readOptions();
    showMessages("muted", [`Translating ${file.name}…`]);
    const { content, warnings } = await api.translateFile(file, options, uploading.signal);
    const name = file.name.replace(/\.pot$/i, ".po").replace(/\.[^.]*$/, (suffix) => `.${options.target}${suffix}`);
    Object.assign(link, { href: URL.createObjectURL(content), download: name, textContent: `Save ${name}`, hidden: false });
    showMessages("warning", warnings.map(({ message, where }) => (where ? `${where}: ${message}` : message)));
    link.focus();
  } catch (error) {
    fail(error);
  }
}

input.oninput = byId("glossary").oninput = translateSoon;
byId("source").onchange = byId("target").onchange = () => {
  pickers.refresh();
  translate();
};
byId("swap").onclick = () => {
  pickers.swap();
  input.value = output.textContent;
  translate();
};
byId("attention").ontoggle = byId("alternatives").ontoggle = ({ target }) => target.open && translate();
byId("copy").onclick = ({ target }) => copy(target, output);
byId("copy-curl").onclick = ({ target }) => copy(target, byId("curl"));
byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  api.key = byId("key").value.trim();
  connect();
};

byId("pick").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  translateFile(target.files[0]);
  target.value = ""; // Or picking the same file again would do nothing.
};
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type !== "drop") return;
  const { files } = event.dataTransfer;
  if (files.length > 1) showMessages("error", ["Drop one file at a time."]);
  else translateFile(files[0]);
};

connect();
