// The session behind "Keep variables". It is opened by the first run that needs it.
"use strict";

// JavaScript and Bash keep their variables only in a run that names a context.
const CONTEXT = "main";
// The server gives a stopped run two seconds to end, and may then have to restart the session.
const BUSY_WAIT_MS = 15000;
const BUSY_RETRY_MS = 200;

class KeptSession {
  #current = null;  // The session's path, policy and language, or null if none is open.
  #whyLost = "";  // Why the variables of the last session are gone, until the user has been told.
  #tell;

  // tell(text) shows the user what has happened to the variables.
  constructor(tell) {
    this.#tell = tell;
  }

  // Like startRun, in the session. It opens a new session if the current one cannot be used.
  async startRun(request, signal) {
    if (this.#current && this.#current.policy !== request.policy) {
      this.close("The policy has changed");
    } else if (this.#current && this.#current.language !== request.language) {
      this.close("The language has changed");
    }
    if (this.#current) {
      try {
        return await this.#startWhenFree(request, signal);
      } catch (error) {
        if (error.code !== "session_ended") throw error;
        this.close("The last session has ended");
      }
    }
    await this.#open(request, signal);
    return this.#startWhenFree(request, signal);
  }

  noteResult(result) {
    // The result's warnings say why, and what has become of the files.
    if (result.restarted) this.#tell("The session was restarted, so its variables are gone.");
    if (result.session_alive === false) {
      this.#tell("The session has ended and its variables are gone. The next run opens a new one.");
      this.close("The last session has ended");
    }
  }

  close(why = "") {
    // If this call fails, the server still ends the session once it has been idle.
    if (this.#current) call("DELETE", this.#current.path, { keepalive: true }).catch(() => {});
    this.#current = null;
    this.#whyLost = why;
  }

  async #open({ policy, language }, signal) {
    const body = { policy, language, restart: true };
    const { id } = await callForJson("POST", "v1/sessions", { body, signal });
    this.#current = { path: "v1/sessions/" + id, policy, language };
    if (this.#whyLost) {
      this.#tell(`${this.#whyLost}, so this run is in a new session, with no variables or files.`);
    }
    this.#whyLost = "";
  }

  // The session is busy for a moment after the user has stopped a run.
  async #startWhenFree(request, signal) {
    const { path } = this.#current;
    const deadline = performance.now() + BUSY_WAIT_MS;
    while (true) {
      try {
        return await startRun(path, { ...request, context: CONTEXT }, signal);
      } catch (error) {
        if (error.code !== "session_busy" || performance.now() > deadline) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, BUSY_RETRY_MS));
    }
  }
}
