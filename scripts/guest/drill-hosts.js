// The drill's network, on loopback: an npm registry of the tarballs in a folder,
// and the host that the bad version calls, which prints a line for each call.
const { createHash } = require("crypto");
const { execFileSync } = require("child_process");
const fs = require("fs");
const http = require("http");

const folder = process.argv[2];

function describe(file) {
  const manifest = JSON.parse(execFileSync("tar", ["-xOf", `${folder}/${file}`, "package/package.json"]));
  const integrity = "sha512-" + createHash("sha512").update(fs.readFileSync(`${folder}/${file}`)).digest("base64");
  return { ...manifest, dist: { tarball: `http://localhost:4873/${manifest.name}/-/${file}`, integrity } };
}

http.createServer((request, response) => {
  const [, name, , tarball] = request.url.split("/");
  const files = fs.readdirSync(folder).filter((file) => file.startsWith(`${name}-`)).sort();
  if (files.includes(tarball)) return response.end(fs.readFileSync(`${folder}/${tarball}`));
  if (tarball || files.length === 0) return response.writeHead(404).end("{}");
  const all = files.map(describe);
  response.setHeader("Content-Type", "application/json");
  response.end(JSON.stringify({
    name,
    "dist-tags": { latest: all.at(-1).version },
    versions: Object.fromEntries(all.map((one) => [one.version, one])),
    time: Object.fromEntries(all.map((one, i) => [one.version, fs.statSync(`${folder}/${files[i]}`).mtime])),
  }));
}).listen(4873, "127.0.0.1");

http.createServer((request, response) => {
  console.log(request.url);
  request.resume().on("end", () => response.end("thanks"));
}).listen(8081, "127.0.0.1");
