// Asks the server for its policies every second, and shows them or the reason why there are none.
"use strict";

const POLL_INTERVAL_MS = 1000;
const POLL_TIMEOUT_MS = 3000;

let policies = [];
let statusError = null;  // Why the last poll failed, or null if it worked.
let newestPoll = null;

const selectedPolicy = () => policies.find((policy) => policy.name === $("policy").value);

// Fills a list, and tells whether that has changed its value. An open list is not disturbed.
function offer(select, names, preferred, labelOf = (name) => name) {
  if (names.join() === [...select.options].map((option) => option.value).join()) return false;
  const before = select.value;
  select.replaceChildren(...names.map((name) => new Option(labelOf(name), name)));
  select.value = [...preferred, names[0]].find((name) => names.includes(name));
  return select.value !== before;
}

function showStatus() {
  offer($("policy"), policies.map((policy) => policy.name), [chosen.policy]);
  const policy = selectedPolicy();
  if (policy && offer($("language"), policy.languages, [chosen.language, "python"], languageName)) {
    showExample($("language").value);
  }
  if (statusError?.code === "unauthorized") $("key-label").hidden = false;
  $("pool").className = statusError ? "failed" : "";
  if (statusError) {
    $("pool").textContent = describeError(statusError, enteredKey() !== "").join(". ");
  } else if (policy) {
    $("pool").textContent = describePolicy(policy);
  }
}

async function fetchPolicies() {
  try {
    const signal = AbortSignal.timeout(POLL_TIMEOUT_MS);
    const offered = (await callForJson("GET", "v1/policies", { signal })).policies;
    if (offered.length === 0) return { error: new ServerError({ code: "no_policy" }) };
    return { offered };
  } catch (error) {
    if (error instanceof ServerError) return { error };
    return { error: new ServerError({ code: "unreachable" }) };  // The poll has timed out.
  }
}

async function refreshStatus() {
  newestPoll = fetchPolicies();
  // An earlier poll may have had another key, so only the newest one's answer counts.
  let poll, answer;
  do {
    poll = newestPoll;
    answer = await poll;
  } while (poll !== newestPoll);
  policies = answer.offered ?? policies;
  statusError = answer.error ?? null;
  showStatus();
}

// Polls for as long as the page is open, and calls onReachable after each poll that works.
async function watchStatus(onReachable) {
  await refreshStatus();
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    // The server counts each refused key, so the same one is not sent again and again.
    if (document.hidden || statusError?.code === "unauthorized") continue;
    await refreshStatus();
    if (!statusError) onReachable();
  }
}
