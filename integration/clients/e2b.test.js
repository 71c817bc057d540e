// Needs E2B_API_URL, E2B_SANDBOX_URL, E2B_API_KEY and OTHER_KEY; test_clients.py sets them.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Sandbox } from "@e2b/code-interpreter";
import { Sandbox as BaseSandbox, CommandExitError, NotFoundError, TimeoutError } from "e2b";

const sandbox = await Sandbox.create({ envs: { SHARED: "a" }, metadata: { "user id": "é&=%20+" } });
after(() => sandbox.kill());

test("runCode keeps state, and gives logs, results and errors", async () => {
  const first = await sandbox.runCode("import os, sys\nx = 20\nprint('é' * 50000)\nprint('w', file=sys.stderr)");
  assert.deepEqual([first.logs.stdout.join(""), first.logs.stderr], ["é".repeat(50000) + "\n", ["w\n"]]);
  const second = await sandbox.runCode("x + 1, os.getcwd(), os.environ['SHARED'], os.environ['B']", { envs: { B: "b" } });
  assert.deepEqual([second.text, second.executionCount], ["(21, '/home/user', 'a', 'b')", 2]);
  const failed = await sandbox.runCode("print('w', file=sys.stderr)\n1 / 0");
  assert.deepEqual([failed.error.name, failed.error.value], ["ZeroDivisionError", "division by zero"]);
  assert.deepEqual(failed.logs.stderr, ["w\n"]);
  await sandbox.runCode("os.environ['SHARED'] = 'mine'");
  assert.equal((await sandbox.runCode("os.environ['SHARED']")).text, "mine");
  assert.equal((await sandbox.runCode("exit(3)")).error.name, "SystemExit");
  assert.match((await sandbox.runCode("1", { language: "r" })).error.value, /no language 'r'/);
  assert.deepEqual((await sandbox.runCode("pwd; ls", { language: "bash" })).logs.stdout, ["/home/user\n"]);
});

test("charts and tables are results", async () => {
  const { results } = await sandbox.runCode(`import pandas, matplotlib.pyplot as plt
plt.plot([1, 2]); plt.savefig('chart.png'); plt.show()
pandas.DataFrame({'a': [1]})`);
  assert.deepEqual(Buffer.from(results[0].png, "base64"), Buffer.from(await sandbox.files.read("chart.png", { format: "bytes" })));
  assert.deepEqual([results[1].isMainResult, results[1].html.includes("<table")], [true, true]);
});

test("output streams, and a client's timeout interrupts the code", async () => {
  const lines = [];
  await assert.rejects(sandbox.runCode("y = 5\nprint('so far')\nwhile True: pass",
    { timeoutMs: 1500, onStdout: (message) => lines.push(message.line) }), { name: "TimeoutError" });
  assert.deepEqual([lines, (await sandbox.runCode("y")).text], [["so far\n"], "5"]);
});

test("contexts have their own variables and folder", async () => {
  const context = await sandbox.createCodeContext({ cwd: "/tmp" });
  const value = async (code) => (await sandbox.runCode(code, { context })).text;
  assert.equal(await value("import os; z = 1; 'x' in globals(), os.getcwd()"), "(False, '/tmp')");
  assert.equal((await sandbox.listCodeContexts()).length, 4);
  await sandbox.restartCodeContext(context);
  assert.equal(await value("'z' in globals()"), "False");
  await sandbox.removeCodeContext(context);
  await assert.rejects(value("1"), /not found/);
  const closed = await sandbox.createCodeContext({ cwd: "/data" });
  assert.match((await sandbox.runCode("1", { context: closed })).error.value, /\/data/);
  await assert.rejects(sandbox.createCodeContext({ language: "r" }), /400/);
});

test("files", async () => {
  const { files } = sandbox;
  const bytes = Uint8Array.from({ length: 3_000_000 }, (_, at) => at * 7);
  assert.equal((await files.write("data/é 1.bin", bytes.buffer)).path, "/home/user/data/é 1.bin");
  assert.equal(Buffer.compare(await files.read("~/data/é 1.bin", { format: "bytes" }), bytes), 0);
  await files.write([{ path: "data/sub/a.txt", data: "\r\n--x" }, { path: "/tmp/empty", data: "" }]);
  assert.deepEqual(await Promise.all([files.read("data/sub/a.txt"), files.read("/tmp/empty")]), ["\r\n--x", ""]);
  assert.deepEqual((await files.list("data")).map((entry) => [entry.name, entry.type]), [["sub", "dir"], ["é 1.bin", "file"]]);
  assert.equal((await files.list("data", { depth: 2 })).length, 3);
  assert.deepEqual([await files.makeDir("made/deep"), await files.makeDir("made")], [true, false]);
  assert.equal((await files.rename("data/é 1.bin", "made/b")).size, bytes.length);
  await files.remove("made");
  assert.deepEqual([await files.exists("made"), await files.exists("data")], [false, true]);
  await assert.rejects(files.read("made/b"), /no file/);
  await assert.rejects(files.write("/etc/x", "1"), /Read-only|Permission denied/);
});

test("commands", async () => {
  const { commands } = await BaseSandbox.connect(sandbox.sandboxId);
  const done = await commands.run("echo $SHARED $B $PWD; echo e >&2", { envs: { B: "b" }, cwd: "/tmp" });
  assert.deepEqual([done.stdout, done.stderr, done.exitCode], ["a b /tmp\n", "e\n", 0]);
  await assert.rejects(commands.run("exit 3"), (error) => error instanceof CommandExitError && error.exitCode === 3);
  await assert.rejects(commands.run("sleep 30", { timeoutMs: 500 }), TimeoutError);
  await assert.rejects(commands.run("id", { user: "root" }), /does not support the user/);
  await assert.rejects(commands.run("true", { cwd: "nowhere" }), /enter the folder \/home\/user\/nowhere/);
  const long = await commands.run(`a='${"é".repeat(100_000)}'; echo \${#a} $# $(echo x y)`);
  assert.equal(long.stdout, "100000 0 x y\n");
  const handle = await commands.run("sleep 30", { background: true });
  assert.deepEqual((await commands.list()).map((process) => process.pid), [handle.pid]);
  assert.equal(await handle.kill(), true);
  await assert.rejects(handle.wait(), CommandExitError);
  assert.deepEqual([await commands.kill(handle.pid), (await commands.run("pwd")).stdout], [false, "/home/user\n"]);
});

test("commands and terminals run side by side, and outlive their client", async () => {
  const { commands, pty } = await BaseSandbox.connect(sandbox.sandboxId);
  const first = await commands.run("read line; echo $$ $line", { background: true, stdin: true });
  await first.disconnect();
  let shown = "";
  const terminal = await pty.create({ cols: 80, rows: 24, onData: (bytes) => { shown += Buffer.from(bytes); } });
  assert.equal((await sandbox.runCode("1 + 1")).text, "2");
  const second = await commands.connect(first.pid);
  await commands.sendStdin(first.pid, "hello\n");
  assert.equal((await second.wait()).stdout, `${first.pid} hello\n`);
  await pty.resize(terminal.pid, { cols: 100, rows: 30 });
  await pty.sendInput(terminal.pid, Buffer.from("stty size; exit\n"));
  await terminal.wait();
  assert.match(shown, /30 100/);
});

test("sandboxes are listed, timed and killed, by their own key alone", async () => {
  const other = await BaseSandbox.create({ timeoutMs: 60_000 });
  const ids = async (pages) => (await pages.nextItems()).map((info) => info.sandboxId);
  const pages = BaseSandbox.list({ limit: 1 });
  assert.deepEqual([await ids(pages), await ids(pages), pages.hasNext], [[other.sandboxId], [sandbox.sandboxId], false]);
  assert.deepEqual(await ids(BaseSandbox.list({ query: { metadata: { "user id": "é&=%20+" } } })), [sandbox.sandboxId]);
  assert.deepEqual(await ids(BaseSandbox.list({ order: "asc", limit: 1 })), [sandbox.sandboxId]);
  assert.deepEqual(await ids(BaseSandbox.list({ query: { template: "base" } })), [other.sandboxId]);
  assert.deepEqual(await ids(BaseSandbox.list({ query: { startedAfter: new Date(Date.now() + 9000) } })), []);
  const stranger = { apiKey: process.env.OTHER_KEY };
  assert.deepEqual([await ids(BaseSandbox.list(stranger)), await BaseSandbox.kill(other.sandboxId, stranger)], [[], false]);
  await assert.rejects(BaseSandbox.connect(other.sandboxId, stranger), NotFoundError);
  await assert.rejects(BaseSandbox.create({ apiKey: "wrong" }), { name: "AuthenticationError" });
  await assert.rejects(BaseSandbox.create("no-such-template"), /no policy/);
  await assert.rejects(other.createSnapshot(), /does not support/);
  await other.files.write("kept", "signed");
  assert.deepEqual([await other.pause(), await other.pause(), await other.isRunning()], [true, false, false]);
  await other.connect({ timeoutMs: 60_000 });
  const url = await other.downloadUrl("kept", { useSignatureExpiration: 60 });
  assert.equal(await (await fetch(url)).text(), "signed");

  const info = await other.getInfo();
  assert.deepEqual([Math.round((info.endAt - info.startedAt) / 20_000), info.memoryMB], [3, 1024]);
  await other.setTimeout(1000);
  assert.equal(await other.isRunning(), true);
  await new Promise((resolve) => setTimeout(resolve, 1500));
  assert.deepEqual([await other.isRunning(), await other.kill()], [false, false]);
  await assert.rejects(other.commands.run("true"));
});

test("a watcher sees uploads, and what running code does", async () => {
  const { files } = sandbox;
  await files.makeDir("watched/sub");
  const seen = [];
  let sawFolder;
  const folder = new Promise((resolve) => { sawFolder = resolve; });
  const handle = await files.watchDir("watched", (event) => {
    seen.push([event.type, event.name, event.entry.path]);
    if (event.name === "made") sawFolder();
  }, { recursive: true, includeEntry: true, allowNetworkMounts: true });
  await files.write("watched/sub/a", "1");
  await sandbox.runCode("import os; os.mkdir('/home/user/watched/made')");
  await folder;
  await handle.stop();
  const upload = ["create", "chmod", "write"].map((type) => [type, "sub/a", "/home/user/watched/sub/a"]);
  assert.deepEqual(seen, [...upload, ["create", "made", "/home/user/watched/made"]]);
  await assert.rejects(files.watchDir("absent", () => {}), NotFoundError);
});

test("a file keeps its metadata until it is replaced", async () => {
  const { files } = sandbox;
  const metadata = { author: "me", purpose: "a test" };
  assert.deepEqual((await files.write("tagged/a", "text", { metadata, gzip: true })).metadata, metadata);
  assert.deepEqual((await files.rename("tagged/a", "tagged/b")).metadata, metadata);
  assert.deepEqual((await files.list("tagged")).map((entry) => entry.metadata), [metadata]);
  assert.equal(await files.read("tagged/b"), "text");
  await files.write("tagged/b", "", { gzip: true });
  const replaced = await files.getInfo("tagged/b");
  assert.deepEqual([replaced.size, replaced.metadata], [0, undefined]);
});
