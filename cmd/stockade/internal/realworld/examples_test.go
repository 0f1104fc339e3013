package realworld

import (
	"path/filepath"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

// A newcomer pastes the example of each command's help, having begun with run's.
func TestHelpExamplesWork(t *testing.T) {
	u := newUser(t)
	u.Env = append(u.Env, strings.Replace(u.Env[1], "PATH=", "PATH="+filepath.Dir(harness.Binary(t))+":", 1))
	commands := []string{"run"}
	for line := range strings.Lines(u.MustRun("completion", "--words", "--", "").Stdout) {
		// A login needs an account somewhere, and has a test of its own.
		if name, _, _ := strings.Cut(line, "\t"); name != "run" && name != "forget" && name != "login" && name != "logout" {
			commands = append(commands, name)
		}
	}
	for _, name := range append(commands, "forget") {
		_, example, _ := strings.Cut(u.MustRun("help", name).Stdout, "\nExample:\n")
		if name == "serve" { // it goes on until it is told to stop
			example = strings.TrimSpace(example) + ` 2>said & until grep http://127.0.0.1:8080 said; do kill -0 $!; sleep 1; done; kill $!`
		}
		if r := u.Finish(u.Command("/bin/bash", "-ec", example)); r.Status != 0 {
			t.Errorf("%s\nends with %d:\n%s%s", example, r.Status, r.Stdout, r.Stderr)
		}
	}
}
