// Needs SERVER_URL, KEY, MAYFLY and POLICY; test_clients.py sets them.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { SERVER_URL, KEY, MAYFLY, POLICY } = process.env;
const who = { name: "test", version: "1" };
const stdio = { command: MAYFLY, args: ["mcp", "--pool=0", "--policy", POLICY], env: process.env };
const http = [new URL("/mcp", SERVER_URL), { requestInit: { headers: { Authorization: `Bearer ${KEY}` } } }];
const stateless = { versionNegotiation: { mode: "auto" } };

for (const [name, client, transport, era] of [
  ["the first era on stdio", new Client(who), new StdioClientTransport(stdio)],
  ["the first era on HTTP", new Client(who), new StreamableHTTPClientTransport(...http)],
  ["the stateless era on stdio", new v2.Client(who, stateless), new StdioV2(stdio), "2026-07-28"],
  ["the stateless era on HTTP", new v2.Client(who, stateless), new v2.StreamableHTTPClientTransport(...http), "2026-07-28"],
]) {
  describe(name, () => test("runs code, in sessions too, and cancels it", async (context) => {
    await client.connect(transport);
    context.after(() => client.close());
    if (era) assert.equal(client.getNegotiatedProtocolVersion(), era);
    const run = (args, options) => client.callTool({ name: "run_code", arguments: args }, ...era ? [options] : [undefined, options]);

    const [tool] = (await client.listTools()).tools;
    assert.match(tool.description, /60s and 1GiB.*no network.*pandas/);
    const failed = await run({ code: "echo a; exit 3", language: "bash" });
    assert.deepEqual([failed.isError, failed.structuredContent], [true, { status: "error", exit_code: 3, stdout: "a\n", stderr: "" }]);
    assert.match((await run({ code: 1 })).content[0].text, /code must be a string/);
    await assert.rejects(client.callTool({ name: "other", arguments: {} }), { code: -32602 });

    const plot = await run({ code: "import matplotlib.pyplot as plt\nx = 20\nplt.plot([1, 2]);", session: "new" });
    assert.deepEqual([plot.isError, plot.content[1].mimeType, plot.content[1].data.slice(0, 5)], [false, "image/png", "iVBOR"]);
    const { session } = plot.structuredContent;
    await assert.rejects(run({ code: "x += 1\nwhile True: pass", session }, { signal: AbortSignal.timeout(1500) }));
    const later = await run({ code: "x * 2", session }, { timeout: 20_000 });
    assert.equal(later.structuredContent.result, "42");

    const files = [{ path: "in/a.txt", content: "é" }, { path: "b", content_base64: "/w==" }];
    const code = "open('small é', 'wb').write(open('b', 'rb').read())\n" +
      "open('large é', 'w').write(open('in/a.txt').read() * 20000);";
    const wrote = await run({ code, files, session });
    assert.deepEqual([wrote.content[1].type, wrote.content[1].resource.blob], ["resource", "/w=="]);
    const [{ path, uri }] = wrote.structuredContent.files_left_out;
    const part = await client.callTool({ name: "read_file", arguments: { session, path, offset: 39996 } });
    assert.equal(part.content[1].resource.text, "éé");
    assert.equal((await client.readResource({ uri })).contents[0].text, "é".repeat(20000));
    await assert.rejects(client.readResource({ uri: uri + "x" }), /large/);
    assert.deepEqual((await client.listResources()).resources, []);
    assert.equal((await client.listResourceTemplates()).resourceTemplates.length, 1);
  }));
}
