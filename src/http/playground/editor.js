// What the user has typed and chosen. The tab stores it, so that it outlives a reload.
"use strict";

const STORAGE_NAME = "mayfly playground";

const EXAMPLES = new Map([
  ["python", `import platform

print("Hello from Python", platform.python_version())
print(sum(i * i for i in range(10)))
`],
  ["javascript", `console.log("Hello from Node.js", process.version);
console.log([1, 2, 3].map((n) => n * n));
`],
  ["bash", `echo "Hello from Bash $BASH_VERSION"
for n in 1 2 3; do
  echo $((n * n))
done
`],
  ["c", `#include <stdio.h>

int main(void) {
  printf("Hello from C, compiled by %s\\n", __VERSION__);
  return 0;
}
`],
  ["cpp", `#include <iostream>

int main() {
  std::cout << "Hello from C++, compiled by " << __VERSION__ << "\\n";
}
`],
]);

// The user's last choices. They apply once the server has said what it offers.
const chosen = { policy: "", language: "python" };

// Shows the language's example, unless the editor has code of the user's own.
function showExample(language) {
  const code = $("code").value;
  const isUsersOwn = code.trim() !== "" && ![...EXAMPLES.values()].includes(code);
  if (!isUsersOwn) $("code").value = EXAMPLES.get(language) ?? "";
  $("code").placeholder = `Write your ${languageName(language)} program here.`;
}

// The key is left out on purpose.
function saveDraft() {
  const draft = { code: $("code").value, stdin: $("stdin").value, keep: $("keep").checked, chosen };
  try {
    sessionStorage.setItem(STORAGE_NAME, JSON.stringify(draft));
    $("unsaved").hidden = true;
  } catch {
    $("unsaved").hidden = false;  // The storage is full, or turned off.
  }
}

function loadDraft() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_NAME)) ?? {};
  } catch {
    return {};
  }
}

function restoreDraft() {
  const draft = loadDraft();
  Object.assign(chosen, draft.chosen);
  $("code").value = draft.code ?? "";
  $("stdin").value = draft.stdin ?? "";
  $("input").open = $("stdin").value !== "";
  $("keep").checked = draft.keep === true;
  showExample(chosen.language);
}
