package main

import (
	"fmt"
	"strings"
	"time"
)

// bounds shows what a server, or a host, can make the supervisor spend.
func (b bench) bounds() {
	fmt.Print("\n| bounds | time | peak memory of a stockade process |\n|---|---|---|\n")
	start := func(schema string) *session { return b.start(b.underStockade([]string{b.minimal, schema}, 0)) }
	row := func(what string, s *session, arguments, want string) {
		took := s.request("tools/call", `{"name":"echo","arguments":`+arguments+`}`, want)
		fmt.Printf("| %s | %s | %.0f MB |\n", what, samples{took}, megabytes(s.cmd.Process.Pid, "status", "VmHWM"))
	}
	const objects = 20 << 20 / len("{},")
	for _, c := range []struct{ what, schema, arguments, want string }{
		{"a result of 20 MiB of `{}`, under an `outputSchema`", "objects", fmt.Sprintf(`{"objects":%d}`, objects), `"structuredContent"`},
		{"arguments of 20 MiB of `{}`, refused", "objects", `{"all":[` + strings.Repeat("{},", objects) + `{}]}`, refused},
		{"a call under a `pattern` of `[a-z]{1000}` 3,000 times", "pattern", small, `"hello"`},
		{"a call under an `anyOf` of 40,000 constants, refused", "anyof", small, refused},
		{"a call under 40 levels of `allOf: [$ref, $ref]`, refused", "allof", small, refused},
	} {
		s := start(c.schema)
		if row(c.what, s, c.arguments, c.want); c.schema == "allof" {
			row("the same call again", s, c.arguments, c.want)
		}
		s.stop()
	}

	s := start("allof")
	s.callUnawaited(small)
	fmt.Printf("| a `ping` behind the first such call | %s | |\n", samples{s.request("ping", "{}", `"result":{}`)})
	s.stop()

	s = start("1")
	s.callUnawaited(sized(10 << 20))
	began := time.Now()
	s.stop()
	fmt.Printf("| the end, once the host has closed stdin and left 10 MiB unread | %s | |\n", samples{time.Since(began)})
}
