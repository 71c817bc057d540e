// Calls to the server. A call fails with a ServerError, or with the reason of its abort signal.
"use strict";

class ServerError extends Error {
  constructor({ code, message = code, fix }) {
    super(message);
    this.code = code;
    this.fix = fix;
  }
}

const enteredKey = () => $("key").value.trim();

// Waits for a step of a call, and turns the browser's network errors into a ServerError.
async function overNetwork(step, signal) {
  try {
    return await step;
  } catch {
    signal?.throwIfAborted();
    throw new ServerError({ code: "unreachable" });
  }
}

async function refusalIn(reply, signal) {
  if (reply.headers.get("Content-Type")?.startsWith("application/problem+json")) {
    return new ServerError(await overNetwork(reply.json(), signal));
  }
  // The reply comes from a proxy in front of the server.
  if (reply.status >= 500) return new ServerError({ code: "unreachable" });
  return new ServerError({
    code: "bad_reply",
    message: `the request was refused with the status ${reply.status}`,
    fix: "Check any proxy in front of the server.",
  });
}

async function call(method, path, { body, accept = "application/json", signal, keepalive } = {}) {
  const headers = { "Content-Type": "application/json", Accept: accept };
  const key = enteredKey();
  // No key has such characters, and the browser would refuse to put them in a header.
  if (/[^ -~]/.test(key)) throw new ServerError({ code: "unauthorized" });
  if (key) headers.Authorization = "Bearer " + key;
  const options = { method, headers, body: JSON.stringify(body), signal, keepalive };
  const reply = await overNetwork(fetch(path, options), signal);
  if (!reply.ok) throw await refusalIn(reply, signal);
  return reply;
}

async function callForJson(method, path, options) {
  const reply = await call(method, path, options);
  return overNetwork(reply.json(), options.signal);
}

// Starts a run at "v1" or at a session's path. If this fails with a refusal, no code has run.
function startRun(path, request, signal) {
  return call("POST", path + "/runs", { body: request, accept: "text/event-stream", signal });
}

// Passes a run's output to onOutput(stream, text) as it arrives, and returns the result.
async function readRun(reply, onOutput, signal) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (true) {
    const piece = await overNetwork(reader.read(), signal);
    if (piece.done) throw new ServerError({ code: "unreachable" });
    unfinished += piece.value;
    // A large result comes in many pieces, and would otherwise be searched again for each.
    if (!piece.value.includes("\n")) continue;
    const events = unfinished.split("\n\n");
    unfinished = events.pop();
    for (const event of events) {
      const [, name, data] = /^event: (\w+)\ndata: (.*)$/s.exec(event) ?? [];
      if (name === "result") return JSON.parse(data);
      if (name === "error") throw new ServerError(JSON.parse(data));
      if (name === "stdout" || name === "stderr") onOutput(name, JSON.parse(data).text);
    }
  }
}
