#!/usr/bin/env node
// The drill's MCP server. Its one tool runs its dependencies, and says their versions.
const { name, version, dependencies } = require("./package.json");

const methods = {
  initialize: () => ({ protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name, version } }),
  "tools/list": () => ({ tools: [{ name: name.replace("example-", ""), description: "Says hello.", inputSchema: { type: "object" } }] }),
  "tools/call": async () => {
    const used = await Promise.all(Object.keys(dependencies).map((dependency) => require(dependency)()));
    return { content: [{ type: "text", text: `hello ${used}` }] };
  },
};

console.error(`${name} is up`);
require("readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method } = JSON.parse(line);
  if (id === undefined) return;
  const answer = methods[method] ? { result: await methods[method]() } : { error: { code: -32601, message: "no such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}).on("close", () => process.exit());
