// Calls the server. Routes are relative, so that they work under a proxy's prefix.

import { state, update } from "./state.js";

export class Problem extends Error {
  /** `code` is the server's, or `unreachable`. */
  constructor({ code, detail }, retryAfterSeconds = 1) {
    super(detail);
    this.code = code;
    this.retryAfterSeconds = retryAfterSeconds;
  }
}

const unreachable = () =>
  new Problem({ code: "unreachable", detail: "The server cannot be reached." });

export async function getJson(route, signal) {
  return received((await send("GET", route, null, signal)).json(), signal);
}

export async function getBlob(route, signal) {
  return received((await send("GET", route, null, signal)).blob(), signal);
}

export async function post(route, body, signal) {
  return received((await send("POST", route, body, signal)).json(), signal);
}

export async function put(route, body) {
  return received((await send("PUT", route, body)).json());
}

export async function remove(route, signal) {
  try {
    await send("DELETE", route, null, signal);
  } catch (error) {
    if (error.code !== "not_found") throw error;
  }
}

/** Calls `onEvents` with the data of events that arrive together, and returns the reply. */
export async function stream(route, body, signal, onEvents = () => {}) {
  const response = await send("POST", route, body, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (true) {
    const chunk = await received(reader.read(), signal);
    if (chunk.done) throw unreachable();
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    const events = [];
    for (const block of blocks) {
      const [, name, json] = block.match(/^event: (\w+)\ndata: (.*)$/s);
      const data = JSON.parse(json);
      if (name === "error") throw new Problem(data);
      if (name === "done") return data;
      events.push(data);
    }
    if (events.length) onEvents(events);
  }
}

async function send(method, route, content, signal) {
  const { key } = state;
  // By this, a server without keys knows its own page even behind a proxy that changes `Host`.
  const headers = { "X-Requested-With": "playground" };
  // A header cannot hold every character, and no key has the others.
  if (key) headers.Authorization = `Bearer ${key.replace(/[^!-~]/gu, encodeURIComponent)}`;
  const body = content && !(content instanceof FormData) ? JSON.stringify(content) : content;
  const response = await received(fetch(route, { method, headers, body, signal }), signal);
  if (response.ok) return response;
  if (response.status === 401 && key === state.key) update({ needsKey: true });
  throw await problemOf(response, signal);
}

async function problemOf(response, signal) {
  const retryAfter = Number(response.headers.get("Retry-After")) || 1;
  if (response.headers.get("Content-Type") === "application/problem+json") {
    return new Problem(await received(response.json(), signal), retryAfter);
  }
  // The answer is a proxy's.
  if (response.status >= 502) return unreachable();
  const code = response.status === 429 ? "overloaded" : null;
  return new Problem(
    { code, detail: `The server answered with status ${response.status}.` },
    retryAfter,
  );
}

/** Nothing is returned once `signal` has aborted, so a late answer cannot change the state. */
async function received(answer, signal) {
  try {
    return await answer;
  } catch {
    throw unreachable();
  } finally {
    signal?.throwIfAborted();
  }
}
