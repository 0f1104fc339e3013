package e2e

import (
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

func TestAResultSaysWhyAToolchainWasNotFound(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	u.WriteFile(".cargo/bin/cargo", "#!/bin/sh\n")
	u.Env = append(u.Env, "PATH="+u.Home+"/.cargo/bin:/usr/local/bin:/usr/bin:/bin")
	for said, noted := range map[string]bool{
		"/bin/sh: 1: cargo: not found":      true,
		"spawn cargo ENOENT":                true,
		"/bin/sh: 1: gradlew: not found":    false, // nor would it be outside
		"the cargo of order 7 is not found": false,
	} {
		command := append([]string{"inspect", "--name", "s", "--json", "--call", "echo", "--args", `{"message":"` + said + `"}`, "--"}, harness.NodeServer(t, "everything")...)
		if result := u.MustRun(command...).Get("result").Raw; strings.Contains(result, "stockade inspect s --trace") != noted {
			t.Errorf("%q gives %s", said, result)
		}
	}
}
