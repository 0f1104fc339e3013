// Finds the issuer and gets a token as the official TypeScript SDK does, given
// only a URL and a client's secret. Usage: resourceclient.cjs URL SCOPE TOOL
const { Client, ClientCredentialsProvider, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const [url, scope, name] = process.argv.slice(2);

async function main() {
  const authProvider = new ClientCredentialsProvider({ clientId: "robot", clientSecret: "secret", scope });
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { authProvider }));
  const tools = async () => (await client.listTools(undefined, { cacheMode: "bypass" })).tools.map((tool) => tool.name);
  console.log(JSON.stringify({ before: await tools(), result: await client.callTool({ name, arguments: {} }), after: await tools() }));
  await client.close();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
