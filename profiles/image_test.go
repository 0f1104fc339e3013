package profiles

import (
	"fmt"
	"testing"
)

func TestAProfileGrantsAnImageNoPathAndSetsNoValue(t *testing.T) {
	home := scratchHome(t, "projects/")
	for _, c := range []struct {
		Launch
		want string
	}{
		{Launch{Package: "image:docker.io/mcp/filesystem", Args: []string{home + "/projects"}}, "[] [] []"},
		{Launch{Package: "image:docker.io/mcp/memory"}, "[] [] []"},
		{Launch{Package: "image:docker.io/mcp/fetch"}, "[] [] [public]"},
		{Launch{Package: "image:docker.io/mcp/fetch", Offline: true}, "[] [] []"},
		{Launch{Package: "image:docker.io/mcp/gitlab"}, "[] [GITLAB_PERSONAL_ACCESS_TOKEN] [gitlab.com]"},
		{Launch{Package: "image:docker.io/mcp/postgres", Args: []string{"postgres://db.test/a"}}, "[] [PGPASSWORD PGUSER PGSSLMODE] [db.test:5432]"},
		{Launch{Package: "image:corp.test/mcp/fetch"}, "[] [] []"},
	} {
		c.Home, c.Image = home, true
		if s := settingsFor(t, "", c.Launch); fmt.Sprint(s.Write, s.Env, s.Net) != c.want {
			t.Errorf("%+v gets %v %v %v, want %s", c.Launch, s.Write, s.Env, s.Net, c.want)
		}
	}
}
