// Translates documents: as jobs, which outlast a reload, or else as streams.

import { getBlob, getJson, post, remove, stream } from "./api.js";
import { isConnected } from "./connection.js";
import { nameOf, notServedNotice } from "./languages.js";
import { currentOptions } from "./request.js";
import { pause, retrying, whileRetrying } from "./retrying.js";
import { state, update, watch } from "./state.js";

const POLLING_MS = 500;
// A broken upload is not repeated: the server may have taken it, or cut it off as too large.
const REFUSED_FOR_NOW = ["overloaded", "not_ready", "out_of_memory"];
const PASSING = [...REFUSED_FOR_NOW, "unreachable", "store_unavailable"];
const GONE = "The server no longer has it: it was deleted, or has expired. Choose the file again.";
const LOST = "It was lost when the page was left. Choose the file again.";

// What a reload loses, by the document's id.
const running = new Map(); // Controllers.
const results = new Map(); // Addresses of translated files.

export const resultOf = (id) => results.get(id);
const documentOf = (id) => state.documents.find((one) => one.id === id);

/** It keeps the languages and the glossary that are chosen now. */
export function addDocument(file) {
  const options = currentOptions();
  const added = {
    id: Math.max(0, ...state.documents.map(({ id }) => id)) + 1,
    name: file.name,
    target: options.target,
    jobId: null,
    phase: "sending", // Then "queued" or "running", "done" or "failed", and "removing".
    done: 0, // Sentences,
    total: 0, // of so many.
    warnings: [],
    notice: null, // Why it waits or has failed.
  };
  run(added.id, (signal) => send(added.id, formOf(uploadOf(file), options), signal));
  update({ documents: [...state.documents, added] });
}

/** Removes a document. Its row stays until the server has deleted its job. */
export function removeDocument(id) {
  if (!documentOf(id).jobId) return drop(id);
  release(id);
  change(id, { phase: "removing", notice: null });
}

/** Tries once to delete every job, with the present key, and returns how many are left. */
export async function deleteAllJobs() {
  const jobs = state.documents.filter(({ jobId }) => jobId);
  const outcomes = await Promise.allSettled(jobs.map(({ jobId }) => remove(`v1/jobs/${jobId}`)));
  return outcomes.filter(({ status }) => status === "rejected").length;
}

async function deleteJob(id, jobId, signal) {
  const onProblem = (problem) =>
    change(id, { notice: `It is still on the server. ${whileRetrying(problem)}` });
  await retrying(() => remove(`v1/jobs/${jobId}`, signal), signal, onProblem, PASSING);
  drop(id);
}

function drop(id) {
  update({ documents: state.documents.filter((one) => one.id !== id) });
}

/** Stops the page's work on a document, and frees its translated file. */
function release(id) {
  running.get(id)?.abort();
  URL.revokeObjectURL(results.get(id));
  running.delete(id);
  results.delete(id);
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
    if (error.code === "unauthorized" && documentOf(id).jobId) {
      running.delete(id);
      change(id, { notice: "It needs an API key to go on." });
    } else {
      fail(id, error);
    }
  }
}

/** Marks a document as failed. A refusal that names ids or fields is put in the page's terms. */
function fail(id, { code, message }) {
  const [, language] = message.match(/^Text 1 seems to be (.+?);/) ?? [];
  let notice = message;
  if (code === "not_found" && documentOf(id).jobId && !message.includes("glossary")) notice = GONE;
  if (code === "unsupported_language" && language) {
    notice = notServedNotice(language, nameOf(documentOf(id).target));
  }
  change(id, { phase: "failed", notice });
}

/** What to send. Of an unsupported file that is the name alone, or its size might be blamed. */
function uploadOf(file) {
  const name = file.name.toLowerCase();
  const isSupported = state.server.suffixes.some((suffix) => name.endsWith(suffix));
  return isSupported ? file : new File([], file.name);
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
  const ask = (get, route) => retrying(() => get(route, signal), signal, reporter(id), PASSING);
  while (true) {
    const job = await ask(getJson, `v1/jobs/${jobId}`);
    if (job.state === "failed") return fail(id, job.error);
    if (job.state === "done") {
      const content = await ask(getBlob, `v1/jobs/${jobId}/result`);
      return finish(id, content, job.warnings, job.sentences);
    }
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
  finish(id, bytes, warnings, documentOf(id).total);
}

function finish(id, content, warnings, total) {
  // With this type a browser neither runs the file nor changes its name.
  results.set(id, URL.createObjectURL(new Blob([content], { type: "application/octet-stream" })));
  change(id, { phase: "done", warnings, total, notice: null });
}

watch(() => {
  for (const id of running.keys()) if (!documentOf(id)) release(id);
  // After a reload, or once the key works again, jobs are taken up.
  if (!isConnected()) return;
  for (const { id, jobId, phase } of state.documents) {
    if (phase === "failed" || running.has(id)) continue;
    if (phase === "removing") run(id, (signal) => deleteJob(id, jobId, signal));
    else if (jobId) run(id, (signal) => follow(id, jobId, signal));
    else change(id, { phase: "failed", notice: LOST });
  }
});
