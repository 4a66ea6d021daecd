// Translates documents: as jobs, which outlast a reload, or else as streams.

import { getBlob, getJson, post, remove, stream } from "./api.js";
import { isConnected } from "./connection.js";
import { currentOptions } from "./request.js";
import { pause, retrying, whileRetrying } from "./retrying.js";
import { state, update, watch } from "./state.js";

const POLLING_MS = 500;
// A broken upload is not repeated: the server may have taken it, or cut it off as too large.
const REFUSED_FOR_NOW = ["overloaded", "not_ready", "out_of_memory"];
const LOST = "It was lost when the page was left. Choose the file again.";

// What a reload loses, by the document's id.
const running = new Map(); // Controllers.
const results = new Map(); // Addresses of translated files.

export const resultOf = (id) => results.get(id);
const jobIdOf = (id) => state.documents.find((one) => one.id === id).jobId;

/** It keeps the languages and the glossary that are chosen now. */
export function addDocument(file) {
  const options = currentOptions();
  const added = {
    id: Math.max(0, ...state.documents.map(({ id }) => id)) + 1,
    name: file.name,
    target: options.target,
    jobId: null,
    phase: "sending", // Then "queued" or "running", and "done" or "failed".
    done: 0, // Sentences,
    total: 0, // of so many.
    warnings: [],
    notice: null, // Why it waits or has failed.
  };
  run(added.id, (signal) => send(added.id, formOf(file, options), signal));
  update({ documents: [...state.documents, added] });
}

export async function removeDocument(id) {
  const jobId = jobIdOf(id);
  running.get(id)?.abort();
  URL.revokeObjectURL(results.get(id));
  running.delete(id);
  results.delete(id);
  update({ documents: state.documents.filter((one) => one.id !== id) });
  if (jobId) await remove(`v1/jobs/${jobId}`).catch(() => {}); // Or else it expires by itself.
}

function change(id, changes) {
  update({
    documents: state.documents.map((one) => (one.id === id ? { ...one, ...changes } : one)),
  });
}

async function run(id, work) {
  running.set(id, new AbortController());
  const { signal } = running.get(id);
  try {
    await work(signal);
  } catch (error) {
    if (signal.aborted) return;
    if (error.code === "unauthorized" && jobIdOf(id)) {
      running.delete(id);
      change(id, { notice: "It needs an API key to go on." });
    } else {
      change(id, { phase: "failed", notice: error.message });
    }
  }
}

function formOf(file, options) {
  const form = new FormData();
  form.set("file", file);
  for (const [name, value] of Object.entries(options)) {
    form.set(name, typeof value === "string" ? value : JSON.stringify(value));
  }
  return form;
}

const reporter = (id) => (problem) => change(id, { notice: whileRetrying(problem) });

async function send(id, form, signal) {
  let job;
  try {
    job = await retrying(
      () => post("v1/jobs", form, signal),
      signal,
      reporter(id),
      REFUSED_FOR_NOW,
    );
  } catch (error) {
    if (error.code !== "store_unavailable") throw error;
    return retrying(() => sendAsStream(id, form, signal), signal, reporter(id), REFUSED_FOR_NOW);
  }
  change(id, { jobId: job.id, phase: "queued", notice: null });
  await follow(id, job.id, signal);
}

async function follow(id, jobId, signal) {
  const passing = [...REFUSED_FOR_NOW, "unreachable", "store_unavailable"];
  const ask = (get, route) => retrying(() => get(route, signal), signal, reporter(id), passing);
  while (true) {
    const job = await ask(getJson, `v1/jobs/${jobId}`);
    if (job.state === "failed") return change(id, { phase: "failed", notice: job.error.message });
    if (job.state === "done")
      return finish(id, await ask(getBlob, `v1/jobs/${jobId}/result`), job.warnings);
    const notice = job.error?.message ?? null;
    change(id, { phase: job.state, done: job.sentences_done, total: job.sentences, notice });
    await pause(POLLING_MS, signal);
  }
}

async function sendAsStream(id, form, signal) {
  change(id, { phase: "running" });
  const { content, warnings } = await stream("v1/translate/file/stream", form, signal, (events) => {
    const { sentences_done: done, sentences: total } = events.at(-1);
    change(id, { done, total, notice: null });
  });
  const characters = atob(content.replaceAll("-", "+").replaceAll("_", "/"));
  const bytes = new Uint8Array(characters.length).map((_, index) => characters.charCodeAt(index));
  finish(id, bytes, warnings);
}

function finish(id, content, warnings) {
  // With this type a browser neither runs the file nor changes its name.
  results.set(id, URL.createObjectURL(new Blob([content], { type: "application/octet-stream" })));
  change(id, { phase: "done", warnings, notice: null });
}

// After a reload or a new key, jobs are taken up again.
watch(() => {
  if (!isConnected()) return;
  for (const { id, jobId, phase } of state.documents) {
    if (phase === "failed" || running.has(id)) continue;
    if (jobId) run(id, (signal) => follow(id, jobId, signal));
    else change(id, { phase: "failed", notice: LOST });
  }
});
