// Needs DOCKER_HOST; test_clients.py sets it. The tests follow the examples in dockerode's README.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { test } from "node:test";
import Docker from "dockerode";

// Without the variable, dockerode would call the machine's own engine.
assert.match(process.env.DOCKER_HOST ?? "", /^unix:\/\/./);
const docker = new Docker();
const Image = "mayfly/python";

class Collector extends Writable {
  text = "";

  _write(chunk, encoding, done) {
    this.text += chunk;
    done();
  }
}

test("creates, starts, resizes, stops and removes a container", async () => {
  const Cmd = ["/bin/bash", "-c", "tail -f /dev/null"];
  const container = await docker.createContainer({ Image, Cmd, Tty: true, AttachStdout: true, name: "first" });
  await container.start();
  await container.resize({ h: 30, w: 100 });
  const { Name, State, Config } = await container.inspect();
  assert.deepEqual([Name, State.Running, Config.Tty, Config.Cmd], ["/first", true, true, Cmd]);
  assert.ok((await docker.listContainers()).some(({ Id }) => Id === container.id));
  await container.stop({ t: 1 });
  await assert.rejects(container.stop(), { statusCode: 304 });
  await container.remove();
  await assert.rejects(container.inspect(), { statusCode: 404 });
});

test("runs a command with a terminal", async () => {
  const output = new Collector();
  const [result, container] = await docker.run(Image, ["bash", "-c", "uname; test -t 1 && echo tty >&2; exit 3"], output);
  assert.deepEqual([result.StatusCode, output.text], [3, "Linux\r\ntty\r\n"]);
  await container.remove();
});

test("keeps the streams apart without a terminal", async () => {
  const [stdout, stderr] = [new Collector(), new Collector()];
  const [result, container] = await docker.run(Image, ["bash", "-c", "echo out; echo err >&2"], [stdout, stderr], { Tty: false });
  assert.deepEqual([result.StatusCode, stdout.text, stderr.text], [0, "out\n", "err\n"]);
  await container.remove();
});

test("runs long code, which dockerode repeats in the query", async () => {
  const output = new Collector();
  const code = `print(len("${"é &".repeat(5000)}"))`;
  const [result, container] = await docker.run(Image, ["python", "-c", code], output);
  assert.deepEqual([result.StatusCode, output.text], [0, "15000\r\n"]);
  await container.remove();
});

test("sends an exec its stdin over a hijacked connection", async () => {
  const container = await docker.createContainer({ Image, Cmd: ["sleep", "100"], Tty: false });
  await container.start();
  const exec = await container.exec({ Cmd: ["sha256sum", "-"], AttachStdin: true, AttachStdout: true });
  const stream = await exec.start({ hijack: true, stdin: true });
  const input = Buffer.alloc(3 << 20, "0123456789\r\n\x00\xff", "latin1");
  const [stdout, stderr] = [new Collector(), new Collector()];
  Readable.from([input]).pipe(stream);
  docker.modem.demuxStream(stream, stdout, stderr);
  await once(stream, "end");
  assert.equal(stdout.text, `${createHash("sha256").update(input).digest("hex")}  -\n`);
  assert.equal((await exec.inspect()).ExitCode, 0);
  await container.remove({ force: true });
});

test("sends a container its stdin over a hijacked connection", async () => {
  const container = await docker.createContainer({ Image, Cmd: ["tr", "a-z", "A-Z"], OpenStdin: true, StdinOnce: true });
  const stream = await container.attach({ hijack: true, stream: true, stdin: true, stdout: true, stderr: true });
  const [stdout, stderr] = [new Collector(), new Collector()];
  docker.modem.demuxStream(stream, stdout, stderr);
  const ended = once(stream, "end");
  await container.start();
  stream.end("hello\n");
  await ended;
  assert.deepEqual([stdout.text, (await container.wait()).StatusCode], ["HELLO\n", 0]);
  await container.remove();
});
