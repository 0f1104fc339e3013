package e2e

import (
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func TestAnUnprovenProfileSaysSo(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	server := u.Puppet(puppet.Script{Tools: puppet.Tools("echo")})
	for profile, want := range map[string]bool{"terraform": true, "mongodb": false} {
		screen := u.Run(server.Under("inspect", "--name", profile, "--profile", profile)...).Stdout
		if !strings.Contains(screen, "network") || strings.Contains(screen, "unproven") != want {
			t.Errorf("with the profile %s:\n%s", profile, screen)
		}
	}
}
