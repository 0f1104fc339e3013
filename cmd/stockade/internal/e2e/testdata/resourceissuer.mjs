// Runs oidc-provider on loopback with one client, which may have JWT access
// tokens for any resource. It prints its issuer, and ends with its input.
// After a request for /rotate it signs with a new key, and publishes the last two.
// Usage: resourceissuer.mjs PATH_OF_OIDC_PROVIDER
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

const { default: Provider } = await import(process.argv[2]);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

let keys = [], answer;
function rotate() {
  keys = [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" }), ...keys.slice(0, 1)];
  answer = new Provider(issuer, {
    jwks: { keys },
    clients: [{ client_id: "robot", client_secret: "secret", grant_types: ["client_credentials"], redirect_uris: [], response_types: [] }],
    features: {
      clientCredentials: { enabled: true },
      resourceIndicators: { getResourceServerInfo: () => ({ scope: "mcp write", accessTokenFormat: "jwt" }) },
    },
  }).callback();
}
rotate();
server.on("request", (request, response) => (request.url == "/rotate" ? response.end(rotate()) : answer(request, response)));
console.log("issuer " + issuer);
process.stdin.on("end", process.exit).resume();
