// Runs oidc-provider on loopback, with registration, the device flow and its own
// login pages. Any client's metadata document is the file client.json, and no host is asked.
// It prints its issuer and then each event, and ends with its input.
// Usage: issuer.mjs PATH_OF_OIDC_PROVIDER
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

const { default: Provider } = await import(process.argv[2]);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const on = { enabled: true };
const provider = new Provider(issuer, {
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  fetch: async () => new Response(readFileSync("client.json")),
  features: {
    clientIdMetadataDocument: { enabled: true, ack: "draft-03" },
    registration: on,
    deviceFlow: on,
    revocation: on,
    resourceIndicators: { getResourceServerInfo: () => ({ scope: "mcp write", accessTokenFormat: "jwt" }) },
  },
});

// A real browser fills each page in by itself, and fetches no font.
const fill = `<script>for (const i of document.querySelectorAll("input[required]")) i.value = "ada"; document.forms[0].submit()</script>`;
provider.use(async (ctx, next) => {
  await next();
  if (ctx.path.startsWith("/interaction/") && typeof ctx.body == "string") ctx.body = ctx.body.replace(/@import [^;]*;/, "").replace("</body>", fill + "</body>");
});

provider.on("grant.success", (ctx) => console.log("granted " + ctx.oidc.params.grant_type));
provider.on("registration_create.success", () => console.log("registered"));
provider.on("grant.revoked", () => console.log("revoked"));
server.on("request", provider.callback());
console.log("issuer " + issuer);
process.stdin.on("end", process.exit).resume();
