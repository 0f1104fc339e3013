package spec

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stockade/profiles"
)

func TestStrangerKeepsOnlyRestrictions(t *testing.T) {
	stored, err := profiles.Parse("a.toml", []byte(`
		read = ["/srv"]
		net = ["public"]
		env = ["TOKEN=x"]
		backend = "none"
		profile = "filesystem"
		auto_approve = "all"
		first_use = "Review"
		deny_tool = ["delete*"]
		[revoke]
		write = ["/srv"]
		deny_tool = ["drop*"]`))
	if err != nil {
		t.Fatal(err)
	}
	narrow := restrictions(stored)
	if got := slices.Sorted(maps.Keys(narrow.Set)); !slices.Equal(got, []string{"deny-tool", "first-use"}) {
		t.Errorf("it keeps %v", got)
	}
	if got := slices.Sorted(maps.Keys(narrow.Revoke)); !slices.Equal(got, []string{"write"}) {
		t.Errorf("it revokes %v", got)
	}
}

func TestABrokenLinkIsNotAnAbsentFile(t *testing.T) {
	for _, name := range []string{"config.toml", "servers/a.toml", "servers"} {
		a := scratchAccount(t)
		link := filepath.Join(a.Config, name)
		must(t, os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(a.Home+"/dotfiles", link))
		if err := Read(a, "a", profiles.Layer{}, nil).Err; err == nil || !strings.Contains(err.Error(), link+" is a link to") {
			t.Errorf("with %s broken: %v", name, err)
		}
	}
	a := scratchAccount(t)
	must(t, os.Symlink(t.TempDir(), a.Servers()))
	if err := Read(a, "a", profiles.Layer{}, nil).Err; err != nil {
		t.Errorf("a linked folder with no file for the server: %v", err)
	}
}

func TestEndlessSettingsAreRefused(t *testing.T) {
	if _, err := ReadLayer("/dev/zero"); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("got %v", err)
	}
}

// The fixture has every setting that a file could hold in the first release.
func TestVersion1SettingsStayReadable(t *testing.T) {
	layer, err := ReadLayer("testdata/v1/config.toml")
	must(t, err)
	settings, err := profiles.Merge(layer)
	must(t, err)
	var got strings.Builder
	for _, word := range slices.Sorted(maps.Keys(layer.Set)) {
		for _, v := range settings.Values(word) {
			fmt.Fprintln(&got, word, v.Text)
		}
	}
	if want, _ := os.ReadFile("testdata/v1/config.txt"); got.String() != string(want) {
		t.Errorf("it now means:\n%s", &got)
	}
}
