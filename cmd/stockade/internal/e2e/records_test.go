package e2e

import (
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

// withResolver runs a command, in namespaces of its own, beside the only resolver
// there. That logs each name, and has an SRV and a TXT record for any.
const withResolver = `import fcntl, socket, struct, subprocess, sys, threading
conf, log = sys.argv[1:3]
dns = socket.socket(type=socket.SOCK_DGRAM)
fcntl.ioctl(dns, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
dns.bind(("127.0.0.1", 53))
subprocess.run(["mount", "--bind", conf, "/etc/resolv.conf"], check=True)
def pack(*parts): return b"".join(bytes([len(p)]) + p for p in parts)
records = {
    33: [struct.pack(">3H", 0, 0, 27017) + pack(*target.split(b".")) for target in (b"a.db.example.test.", b"elsewhere.test.")],
    16: [pack(b"replicaSet=" + b"r" * 200, b"s" * 100)],
}
def serve():
    while True:
        query, asker = dns.recvfrom(1500)
        at, labels = 12, []
        while query[at]:
            labels.append(query[at + 1:at + 1 + query[at]].decode())
            at += 1 + query[at]
        with open(log, "a") as file: print(".".join(labels), file=file)
        kind = query[at + 2]
        answers = [struct.pack(">3HIH", 0xc00c, kind, 1, 60, len(r)) + r for r in records.get(kind, [])]
        dns.sendto(query[:2] + struct.pack(">5H", 0x8180, 1, len(answers), 0, 0) + query[12:at + 5] + b"".join(answers), asker)
threading.Thread(target=serve, daemon=True).start()
sys.exit(subprocess.call(["setpriv", "--inh-caps=-all", "--ambient-caps=-all"] + sys.argv[3:]))
`

func TestServiceRecordsAreLookedUpForGrantedNamesOnly(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		node, asked := harness.Program(t, "node"), d.WriteFile("asked", "")
		d.host = d.Attach(d.Command("unshare", "--map-current-user", "--keep-caps", "--mount", "--net",
			"/usr/bin/python3", "-Ic", withResolver, d.WriteFile("resolv.conf", "nameserver 127.0.0.1\nsearch corp.test\n"), asked,
			harness.Binary(t), "run", "--name", "demo", "--backend", d.backend, "--read", node,
			"--net", "db.example.test:27017", "--net", "*.db.example.test:27017", "--net", "public",
			"--", "/usr/bin/python3", d.WriteFile("servers/demo.py", shellServer))).Open(legacy, noCapabilities)
		script := func(body string) string {
			return node + ` -e 'const { resolveSrv, resolveTxt } = dns.promises; (async () => { ` + body + ` })()'`
		}
		wantEqual(t, d.inside(script(`const found = await resolveSrv("_mongodb._tcp.db.example.test")
			console.log(found.map(r => r.name + ":" + r.port).sort().join(), (await resolveTxt("db.example.test"))[0].join(""))`)),
			"a.db.example.test:27017,elsewhere.test:27017 replicaSet="+strings.Repeat("r", 200)+strings.Repeat("s", 100))
		wantContains(t, d.call("job", script(`net.connect(27017, "elsewhere.test").on("error", () => process.exit(1)).end("hello")`)), "elsewhere.test:27017")
		wantContains(t, d.call("job", script(`await resolveSrv("_mongodb._tcp.other.test")`)), "other.test:27017")
		d.inside(script(`for (const name of ["data.other.test", "_a._tcp.example.test", "db.example.test.other.test", "_a._data.example.test"])
			await resolveTxt(name).then(() => process.exit(1), () => {})`))
		wantEqual(t, d.ReadFile(asked), "_mongodb._tcp.db.example.test\ndb.example.test\n")
	})
}
