package profiles

import (
	"os"
	"testing"
)

// BenchmarkStart is this package's part in starting the reference file server.
// With -benchtime 1x it includes what is built only once.
func BenchmarkStart(b *testing.B) {
	home := b.TempDir()
	if err := os.Mkdir(home+"/notes", 0o755); err != nil {
		b.Fatal(err)
	}
	command := []string{"npx", "-y", "@modelcontextprotocol/server-filesystem", home + "/notes"}
	flags := Layer{Source: "flags", Set: map[string][]string{"name": {"files"}, "env": {"MODE=plain"}}}
	b.ReportAllocs()
	for b.Loop() {
		profile, err := Profile("", Launch{Package: "npm:" + command[2], Args: command[3:], Home: home, Dir: home})
		for _, layers := range [][]Layer{{flags}, {flags}, {flags}, {profile, flags}} {
			if _, mergeErr := Merge(layers...); err != nil || mergeErr != nil {
				b.Fatal(err, mergeErr)
			}
		}
		Mask(command)
		Mask(flags.Set["env"])
	}
}
