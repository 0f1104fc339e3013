// Plays host, person and browser for the conformance suite's client scenarios.
// All HTTP to the server is `stockade run --url`'s, and all OAuth is `stockade login`'s.
//
//   node conformance-client.mjs STOCKADE SCRATCH URL
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { createInterface } from "node:readline";

const [stockade, scratch, url] = process.argv.slice(2);
const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_PROTOCOL_VERSION: revision } = process.env;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const modern = revision >= "2026-07-28";

const env = { HOME: mkdtempSync(scratch + "/home-"), DBUS_SESSION_BUS_ADDRESS: "disabled:", SECRET: context.client_secret };
const settings = ["--name", "suite", "--taint", "log"];
// At first use stockade lists a server in both eras, and these two would judge the older one by the newer's rules.
if (["request-metadata", "http-standard-headers"].includes(scenario)) settings.push("--revisions", revision);
if (scenario == "auth/basic-cimd") settings.push("--oauth-client-id", "https://conformance-test.local/client-metadata.json");
if (context.client_id) settings.push("--oauth-client-id", context.client_id, "--oauth-secret-env", "SECRET");

// The suite's issuers consent at once, so a browser need only follow redirects.
async function login() {
  const child = spawn(stockade, ["login", "suite", "--no-browser"], { env });
  createInterface(child.stderr).on("line", (line) => {
    console.error(line);
    if (/^ +http/.test(line)) fetch(line.trim()).catch(() => child.kill());
  });
  const [status] = await once(child, "close");
  if (status != 0) throw new Error("the login failed");
}

const server = spawn(stockade, ["run", ...settings, "--url", url], { env, stdio: ["pipe", "pipe", "inherit"] });
const send = (message) => server.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
const waiting = new Map();
createInterface(server.stdout).on("line", (line) => {
  const message = JSON.parse(line);
  if (!message.method) waiting.get(message.id)(message);
  else if ("id" in message) send({ id: message.id, result: answer(message) });
});

// answer accepts a form with its defaults.
function answer({ params }) {
  const fields = Object.entries(params?.requestedSchema?.properties ?? {});
  return { action: "accept", content: Object.fromEntries(fields.map(([name, field]) => [name, field.default ?? true])) };
}

const clientInfo = { name: "conformance-client", version: "1" };
const capabilities = { elicitation: {}, roots: {} };
const _meta = {
  "io.modelcontextprotocol/protocolVersion": revision,
  "io.modelcontextprotocol/clientInfo": clientInfo,
  "io.modelcontextprotocol/clientCapabilities": capabilities,
};

// The person logs in whenever stockade says to. The limit is above the suite's, so that only stockade's can pass it.
let logins = 0;
async function request(method, params = {}) {
  for (let tries = 0; ; tries++) {
    const id = waiting.size + 1;
    const reply = await new Promise((resolve) => {
      waiting.set(id, resolve);
      send({ id, method, params: modern ? { ...params, _meta } : params });
    });
    const text = JSON.stringify(reply);
    console.error(method, text);
    if (method != "initialize" && text.includes("stockade login suite") && logins++ < 6) await login();
    else if (reply.error?.code != -32022 || tries > 0) return reply.result ?? {};
  }
}

async function call(params) {
  const { inputRequests, requestState } = await request("tools/call", params);
  if (!inputRequests) return;
  await request("tools/call", { name: "test_mrtr_unrelated", arguments: {} }); // must not get this call's state
  const inputResponses = Object.fromEntries(Object.entries(inputRequests).map(([key, input]) => [key, answer(input)]));
  await request("tools/call", { ...params, inputResponses, requestState });
}

function withArguments({ name, inputSchema }) {
  const sample = (field) => ({ number: 2, integer: 2, boolean: true })[inputSchema.properties[field].type] ?? "text";
  return { name, arguments: Object.fromEntries((inputSchema.required ?? []).map((field) => [field, sample(field)])) };
}

try {
  const opening = await (modern ? request("server/discover") : request("initialize", { protocolVersion: revision, capabilities, clientInfo }));
  if (!modern) send({ method: "notifications/initialized" });
  const { tools = [] } = await request("tools/list");
  if (scenario == "json-schema-2020-12-preservation") {
    context.toolCalls = [{ name: "json_schema_echo", arguments: { schema: tools.find((tool) => tool.name != "json_schema_echo").inputSchema } }];
  }
  for (const params of context.toolCalls ?? tools.map(withArguments)) await call(params);
  if (scenario == "http-standard-headers" && opening.capabilities) {
    for (const { uri } of (await request("resources/list")).resources) await request("resources/read", { uri });
    for (const { name } of (await request("prompts/list")).prompts) await request("prompts/get", { name });
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
server.stdin.end();
