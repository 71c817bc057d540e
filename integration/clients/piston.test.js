// Needs SERVER_URL; test_clients.py sets it.
import assert from "node:assert/strict";
import { test } from "node:test";
import piston from "piston-client";

const client = piston({ server: new URL(process.env.SERVER_URL).origin });

test("runs code by a language's name or alias", async () => {
  assert.ok((await client.runtimes()).find((runtime) => runtime.language === "c++").aliases.includes("cpp"));
  const { language, run } = await client.execute("py", "import sys; print(sys.argv[1:], input())", { stdin: "hi" });
  assert.deepEqual([language, run.output, run.code, run.signal, run.status], ["python", "['1', '2', '3'] hi\n", 0, null, null]);
  const files = [{ name: "a.bin", content: "6869", encoding: "hex" }, { content: "cat a.bin b; sleep 0.1; echo e >&2; exit 2" },
    { name: "b", content: "IQ==", encoding: "base64" }];
  const failed = (await client.execute({ language: "bash", files })).run;
  assert.deepEqual([failed.output, failed.stderr, failed.code, failed.status], ["hi!e\n", "e\n", 2, "RE"]);
});

test("tells how a program was stopped", async () => {
  const ending = async (...call) => { const { run } = await client.execute(...call); return [run.status, run.signal, run.code]; };
  assert.deepEqual(await ending("python", "while True: pass", { runTimeout: 300 }), ["TO", "SIGKILL", null]);
  assert.deepEqual(await ending("python", "while True: print('x' * 999)"), ["OL", "SIGKILL", null]);
  assert.deepEqual(await ending("bash", "kill -SEGV $$"), ["SG", "SIGSEGV", null]);
  assert.deepEqual(await ending("python", "x = b'x' * (99 << 20)", { runMemoryLimit: 50 << 20 }), ["SG", "SIGKILL", null]);
});

test("compiles", async () => {
  const good = await client.execute("c", "int main() { return 0; }");
  assert.deepEqual([good.compile.code, good.run.code], [0, 0]);
  const bad = await client.execute("c", "nonsense");
  assert.deepEqual([bad.compile.code, bad.run, bad.compile.stderr.includes("error")], [1, bad.compile, true]);
});

test("refuses as Piston does", async () => {
  const refusal = async (...call) => JSON.stringify(await client.execute(...call));
  assert.match(await refusal("python", "1", { runTimeout: 99_000 }), /run_timeout cannot exceed the configured limit of 10000/);
  assert.match(await refusal("cobol", "1"), /runtime is unknown/);
  assert.match(await refusal("python", "1", { version: "2.7.18" }), /python-2.7.18 runtime is unknown/);
});
