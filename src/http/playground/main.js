// Runs the code, and connects the page's controls.
"use strict";

// "Keep variables" stays ticked when the user comes back, but the session does not stay open.
const WHY_LOST_ON_LEAVING = "A session ends when its page is left or reloaded";
// A key is tried once the user has stopped typing for this long.
const KEY_PAUSE_MS = 150;

const session = new KeptSession(showSessionNote);
let running = null;  // The AbortController of the run under way.
let lastRunError = null;
let keyTimer = null;

async function runCode(terminal, signal) {
  if (!selectedPolicy()) await refreshStatus();
  const policy = selectedPolicy();
  if (!policy) throw statusError;
  const request = {
    code: $("code").value,
    stdin: $("stdin").value,
    policy: policy.name,
    language: $("language").value,
  };
  const started = performance.now();
  const keeps = $("keep").checked;
  const reply = await (keeps ? session.startRun(request, signal) : startRun("v1", request, signal));
  const result = await readRun(reply, (stream, text) => terminal.write(stream, text), signal);
  showResult(result, policy, performance.now() - started);
  session.noteResult(result);
}

function setRunning(controller) {
  running = controller;
  // Run is not really disabled, so that it keeps the keyboard's focus.
  $("run").setAttribute("aria-disabled", running !== null);
  $("stop").disabled = running === null;
  $("keep").disabled = running !== null;
}

async function run() {
  if (running) return;
  setRunning(new AbortController());
  lastRunError = null;
  const terminal = clearPanel();
  showVerdict("Running…", "");
  try {
    await runCode(terminal, running.signal);
  } catch (error) {
    if (running.signal.aborted) {
      showVerdict("Stopped by you", "");
    } else {
      lastRunError = error;
      const [problem, advice] = describeError(error, enteredKey() !== "");
      showVerdict(problem + ".", "failed", advice);
    }
  }
  terminal.flush();
  setRunning(null);
  // On a phone the result is below the editor.
  $("verdict").scrollIntoView({ block: "nearest" });
  refreshStatus();
}

function noteServerIsBack() {
  if (lastRunError?.code !== "unreachable") return;
  lastRunError = null;
  showVerdict("The server is back.", "", "Run the code again.");
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  run();
};
$("run").onclick = (event) => {
  // A quick run is over before the second click of a double click, which would run it again.
  if (event.detail > 1) event.preventDefault();
};
$("stop").onclick = () => running?.abort();
$("form").onkeydown = (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (!event.repeat) run();
};

$("code").oninput = saveDraft;
$("stdin").oninput = saveDraft;
$("policy").onchange = () => {
  chosen.policy = $("policy").value;
  showStatus();
  saveDraft();
};
$("language").onchange = () => {
  chosen.language = $("language").value;
  showExample(chosen.language);
  saveDraft();
};
$("keep").onchange = () => {
  session.close();
  saveDraft();
};
$("key").oninput = () => {
  clearTimeout(keyTimer);
  keyTimer = setTimeout(refreshStatus, KEY_PAUSE_MS);
};
window.onpagehide = () => session.close(WHY_LOST_ON_LEAVING);

restoreDraft();
if ($("keep").checked) session.close(WHY_LOST_ON_LEAVING);
watchStatus(noteServerIsBack);
