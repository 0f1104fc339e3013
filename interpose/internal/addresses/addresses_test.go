package addresses

import (
	"strings"
	"testing"

	"stockade/profiles"
)

func TestAddresses(t *testing.T) {
	named := Screen{Grants: []profiles.HostGrant{{Host: "a.example", Port: 443}, {Host: "*.b.example", Port: 443}}}
	public := Screen{Grants: []profiles.HostGrant{{Host: profiles.Public}}}
	for address, want := range map[string][2]bool{
		"https://A.example/x?y": {true, true}, "a.example": {true, true}, "wss://x.b.example": {true, true}, "https://*.b.example": {true, true},
		"data:image/png;base64,AA": {true, true},
		"https://c.example":        {false, true}, "http://a.example": {false, true}, "https://*.example": {false, true},
		"https://a.example:8443": {}, "*": {}, "https:": {}, "https://a.example@c.example": {}, `https://c.example\.b.example`: {},
		"a.example c.example": {}, "a.example/;script-src": {}, "file:///etc/passwd": {}, "javascript:x": {},
		"http://localhost": {}, "http://127.0.0.1": {}, "http://0x7f.1": {}, "http://[::1]": {}, "http://printer.local": {},
	} {
		if got := [2]bool{named.allows(address), public.allows(address)}; got != want {
			t.Errorf("%s: by name and as public = %v, want %v", address, got, want)
		}
	}
}

func TestAnEmbeddedResourceIsScreenedInOnePass(t *testing.T) {
	const icons = `"icons":[{"src":"https://c.example"}]`
	var s Screen
	if got := s.Item([]byte(`{` + icons + `,"resource":{` + icons + `}}`)); string(got) != `{"icons":[],"resource":{"icons":[]}}` {
		t.Errorf("got %s", got)
	}
	nested := []byte(strings.Repeat(`{"resource":`, 500) + "{}" + strings.Repeat("}", 500))
	if n := testing.AllocsPerRun(1, func() { s.Item(nested) }); n > 50 {
		t.Errorf("500 levels took %v allocations", n)
	}
}
