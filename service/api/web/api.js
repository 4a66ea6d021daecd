// Dragoman's own routes, as the page uses them.

export class Problem extends Error {
  constructor({ code, detail }) {
    super(detail);
    this.code = code;
  }
}

export class Api {
  key = ""; // Held only while the page is open.

  async get(route) {
    return (await this.#send(route, {})).json();
  }

  async translate(request, signal) {
    return (await this.#post("v1/translate", request, signal)).json();
  }

  /** Calls `onText` with each delta, and returns the reply. */
  async stream(request, signal, onText) {
    const response = await this.#post("v1/translate/stream", request, signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk; !(chunk = await reader.read()).done; ) {
      signal.throwIfAborted();
      const events = (rest + chunk.value).split("\n\n");
      rest = events.pop();
      for (const event of events) {
        const [, name, json] = event.match(/^event: (\w+)\ndata: (.*)$/s);
        const data = JSON.parse(json);
        if (name === "error") throw new Problem(data);
        if (name === "done") return data;
        if (name === "delta") onText(data.text);
      }
    }
    throw new Problem({ detail: "The connection ended before the translation did." });
  }

  async translateFile(file, options, signal) {
    const body = new FormData();
    body.set("file", file);
    for (const [name, value] of Object.entries(options)) {
      body.set(name, typeof value === "string" ? value : JSON.stringify(value));
    }
    const response = await this.#send("v1/translate/file", { method: "POST", body, signal });
    const warnings = JSON.parse(response.headers.get("X-Translation-Warnings") ?? "[]");
    return { content: await response.blob(), warnings };
  }

  /** The key is left to a variable, so that the command is safe to share. */
  asCurl(request) {
    const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
    return [
      `curl -N ${quoted(new URL("v1/translate/stream", location).href)}`,
      ...(this.key ? ['-H "Authorization: Bearer $DRAGOMAN_API_KEY"'] : []),
      `-d ${quoted(JSON.stringify(request))}`,
    ].join(" \\\n  ");
  }

  #post(route, request, signal) {
    return this.#send(route, { method: "POST", body: JSON.stringify(request), signal });
  }

  async #send(route, init) {
    // A header cannot hold every character, and no key has the others.
    const key = this.key.replace(/[^!-~]/gu, encodeURIComponent);
    const response = await fetch(route, { ...init, headers: key ? { Authorization: `Bearer ${key}` } : {} });
    if (response.ok) return response;
    const ours = response.headers.get("Content-Type") === "application/problem+json";
    throw new Problem(ours ? await response.json() : { detail: `The server answered ${response.status}.` });
  }
}
