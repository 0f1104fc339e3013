package spec

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/sandbox"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func scratchAccount(t *testing.T) Account {
	home := files.Real(t.TempDir())
	must(t, os.Mkdir(home+"/config", 0o700))
	return Account{Home: home, Config: home + "/config", State: home + "/state", Cache: home + "/cache"}
}

func TestAForeseenStartFollowsTodaysFiles(t *testing.T) {
	a := scratchAccount(t)
	resolve := func(stored string, facts Facts) profiles.Settings {
		must(t, os.MkdirAll(a.Servers(), 0o700), os.WriteFile(a.ServerFile("a"), []byte(stored), 0o600))
		s, err := Resolve(Read(a, "a", profiles.Layer{}, nil), facts)
		must(t, err)
		return s.Settings
	}
	const online = `net = ["example.com"]`
	if s := resolve(online, Facts{}); len(s.Net) != 1 || len(s.Untrusted) != 1 {
		t.Errorf("a new grant implies no label: %v, %v", s.Net, s.Untrusted)
	}
	if s := resolve(online, Facts{Changed: true}); len(s.Net)+len(s.Untrusted) != 0 {
		t.Errorf("another program gets the stored grants: %v, %v", s.Net, s.Untrusted)
	}
	earlier := Profile{Package: "npm:@modelcontextprotocol/server-filesystem", Layer: profiles.Layer{Source: "profile filesystem", Set: map[string][]string{"write": {"/srv"}}}}
	if s := resolve("", Facts{Profile: earlier}); !slices.Equal(s.Write, []string{"/srv"}) {
		t.Errorf("what the arguments added to the profile is lost: %v", s.Write)
	}
	if s := resolve(`profile = "github"`, Facts{Profile: earlier}); len(s.Write) != 0 || len(s.Net) == 0 {
		t.Errorf("the old profile still holds: %v, %v", s.Write, s.Net)
	}
}

func TestVisibleNarrowsToGrants(t *testing.T) {
	s := Spec{Read: []string{"/srv/shop/docs"}, Write: []string{"/srv/shop/out"}, Plan: &sandbox.Plan{Named: []string{"/opt/data"}}}
	for folder, want := range map[string][]string{
		"/srv/shop":          {"/srv/shop/docs", "/srv/shop/out"},
		"/opt/data/x":        {"/opt/data/x"},
		"/opt/database":      nil,
		"/opt/data/../other": nil,
	} {
		if got := s.Visible(folder); !slices.Equal(got, want) {
			t.Errorf("of %s it sees %v, want %v", folder, got, want)
		}
	}
}

func TestLinkedSettingsAreOurOwn(t *testing.T) {
	s, dotfiles := scratchAccount(t), files.Real(t.TempDir())
	linked := filepath.Join(dotfiles, "stockade.toml")
	if err := errors.Join(os.WriteFile(linked, nil, 0o600), os.Symlink(linked, s.ConfigFile())); err != nil {
		t.Fatal(err)
	}
	binary, _ := os.Executable()
	if own := s.Own([]string{dotfiles, filepath.Dir(binary)}); !slices.Contains(own, linked) || !slices.Contains(own, binary) {
		t.Errorf("a server could rewrite what is not in %v", own)
	}
	for _, name := range []string{"servers/a.toml", "policy.d/a.rego", "keys/a.pub", "keys/revoked/b.pub", "manifests/a.json"} {
		link, target := filepath.Join(s.Config, name), filepath.Join(dotfiles, filepath.Base(name))
		must(t, os.WriteFile(target, nil, 0o600), os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(target, link))
		if own := s.Own(nil); !slices.Contains(own, linked) || !slices.Contains(own, target) {
			t.Errorf("a server could reach %s, which is not in %v", name, own)
		}
	}
}

func TestAProfileThatAServerCouldWriteIsRefused(t *testing.T) {
	dir := files.Real(t.TempDir())
	l := &resolver{Inputs: Inputs{Account: scratchAccount(t)}}
	l.Profile.Source = filepath.Join(dir, "profile.toml")
	must(t, os.WriteFile(l.Profile.Source, nil, 0o600), l.checkPlanted([]string{filepath.Join(dir, "other")}))
	for _, granted := range []string{dir, l.Profile.Source} {
		if l.checkPlanted([]string{granted}) == nil {
			t.Errorf("it is trusted although %s was writable", granted)
		}
	}
}
