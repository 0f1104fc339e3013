package registry

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/program"
)

func load(t *testing.T, tool launcher.Tool, files map[string]string, env ...string) (Settings, error) {
	home := t.TempDir()
	for name, text := range files {
		file := filepath.Join(home, name)
		if os.MkdirAll(filepath.Dir(file), 0o755) != nil || os.WriteFile(file, []byte(text), 0o600) != nil {
			t.Fatal("cannot write", name)
		}
	}
	env = append(env, "NPM_CONFIG_GLOBALCONFIG="+home+"/global")
	return Load(&launcher.Line{Want: launcher.Want{Tool: tool}, Request: program.Request{Home: home, Dir: home + "/project", Env: env}}, home, Fixed{})
}

func TestCredentialsAreInThePrivateCopyAlone(t *testing.T) {
	const url = "https://me:SECRET@x.test/"
	for name, c := range map[string]struct {
		tool       launcher.Tool
		file, text string
		env        []string
	}{
		"token":            {launcher.NPM, ".npmrc", "registry=https://x.test/\n//x.test/:_authToken=SECRET", nil},
		"from a variable":  {launcher.NPM, ".npmrc", "\ufeff@a:registry = \"https://x.test/\"\r\n//x.test/:_authToken=${T}\r\n", []string{"T=SECRET"}},
		"administrator's":  {launcher.NPM, "global", "registry=" + url, nil},
		"npm variable":     {launcher.NPM, ".npmrc", "", []string{"NPM_CONFIG_REGISTRY=https://x.test", "npm_config_//x.test/:_password=SECRET"}},
		"pnpm's rc":        {launcher.PNPM, ".config/pnpm/rc", "registry=https://x.test\n_auth=SECRET", nil},
		"pnpm's auth.ini":  {launcher.PNPM, ".config/pnpm/auth.ini", "registry=https://x.test\n//x.test/:_authToken=SECRET", nil},
		"pnpm's YAML":      {launcher.PNPM, ".config/pnpm/config.yaml", "registries:\r\n  default: " + url + " # SECRET\r\n", nil},
		"bunfig":           {launcher.Bun, ".bunfig.toml", "[install]\nregistry = { url = \"https://x.test\", token = \"$T\" } # was SECRET", []string{"T=SECRET"}},
		"uv.toml":          {launcher.UV, ".config/uv/uv.toml", "[[index]]\r\nurl = '" + url + "'\r\n# old: SECRET", nil},
		"uv variables":     {launcher.UV, ".netrc", "", []string{"UV_INDEX=own=https://x.test", "UV_INDEX_OWN_PASSWORD=SECRET"}},
		"netrc":            {launcher.UV, ".netrc", "machine x.test password SECRET", []string{"UV_DEFAULT_INDEX=https://x.test"}},
		"pip.conf":         {launcher.Pip, ".config/pip/pip.conf", "[global]\nextra-index-url =\n  " + url, nil},
		"pip.conf's colon": {launcher.Pip, ".pip/pip.conf", "[global]\nindex_url: " + url, nil},
	} {
		s, err := load(t, c.tool, map[string]string{c.file: c.text}, c.env...)
		if err != nil || !s.Credentials || !strings.Contains(fmt.Sprint(s.Private), "SECRET") || strings.Contains(fmt.Sprint(s.Public), "SECRET") ||
			!strings.Contains(fmt.Sprint(s.Public), "x.test") || !strings.Contains(fmt.Sprint(s.Hosts), "x.test") {
			t.Errorf("%s: %+v, %v", name, s, err)
		}
	}
}

func TestPythonSettingsInEverySpelling(t *testing.T) {
	for _, c := range []struct {
		tool             launcher.Tool
		file, text, kept string
	}{
		{
			launcher.Pip, ".pip/pip.conf",
			"[global]\nproxy: http://me:pw@proxy.test\n[install]\nfind_links =\n  /wheels\n  https://x.test/?a=b\nclient-cert: /key.pem",
			"[global]\n[install]\nfind_links =\n  /wheels\n  https://x.test/?a=b\n",
		},
		{
			launcher.UV, ".config/uv/uv.toml",
			"https-proxy = 'http://me:pw@proxy.test'\nno-proxy = [\n  \"a.test\",\n]\nfind-links = [\n  '/wheels', # ours\n  'https://x.test/',\n]",
			"find-links = [\n  '/wheels',\n  'https://x.test/',\n]\n",
		},
	} {
		s, err := load(t, c.tool, map[string]string{c.file: c.text})
		if err != nil || s.Public.Files[c.file] != c.kept || !slices.Contains(s.Public.Read, "/wheels") || !slices.Contains(s.Proxy, "HTTPS_PROXY=http://me:pw@proxy.test") ||
			strings.Contains(fmt.Sprint(s.Hosts), "proxy") || slices.Contains(s.Private.Read, "/key.pem") != (c.tool == launcher.Pip) {
			t.Errorf("%s: %+v, %v", c.file, s, err)
		}
	}
}

func TestAProjectsSettingsAreNotRead(t *testing.T) {
	s, err := load(t, launcher.NPM, map[string]string{"project/.npmrc": "registry=https://project.test"},
		"npm_execpath=/usr/bin/npm", "npm_config_registry=https://project.test")
	if err != nil || strings.Contains(fmt.Sprint(s), "project.test") {
		t.Errorf("%+v, %v", s, err)
	}
}

func TestOnlySettingsThatChoosePackagesPass(t *testing.T) {
	s, err := load(t, launcher.NPM, map[string]string{".npmrc": "node-options=--require=x\ngit=x\nignore-scripts=false\nhttps-proxy=http://me:pw@proxy.test\nmin-release-age=3\n"})
	if err != nil || s.Private.Files[".npmrc"] != "min-release-age=3\n" || fmt.Sprint(s.Proxy) != "[HTTPS_PROXY=http://me:pw@proxy.test]" || s.Hosts != nil {
		t.Errorf("%+v, %v", s, err)
	}
}

func TestSourceGoesByRegistryAndNotByToken(t *testing.T) {
	source := func(npmrc string) string {
		s, _ := load(t, launcher.NPM, map[string]string{".npmrc": npmrc})
		return s.Source
	}
	if a := source("registry=https://a.test"); a != source("registry=https://me:pw@a.test") || a == source("registry=https://b.test") || a == source("@s:registry=https://a.test") {
		t.Error("trees would be shared across registries, or not across tokens")
	}
}

func TestUnreadableSettingsAreNoReasonToUseTheDefaultRegistry(t *testing.T) {
	if _, err := load(t, launcher.NPM, map[string]string{".npmrc/a folder": ""}); err == nil {
		t.Error("no error")
	}
	if _, err := load(t, launcher.NPM, nil, "NPM_CONFIG_USERCONFIG=.npmrc"); err == nil {
		t.Error("a relative path is passed over")
	}
}

func TestAProjectsRegistryForTheLinesPackageIsRefused(t *testing.T) {
	const scoped, own = "@a:registry=https://own.test/", "https://own.test"
	for _, c := range []struct {
		line, file, text, user string
		refused                bool
	}{
		{"npx @a/b", ".npmrc", "\ufeff" + scoped + " ; ours\r\n", "", true},
		{"npx b", ".npmrc", "registry=" + own, "", true},
		{"npx @a/b", "../.npmrc", scoped, "", true},
		{"bunx @a/b", "bunfig.toml", "[install.scopes]\na = { url = '" + own + "' }", "", true},
		{"pnpm dlx @a/b", "pnpm-workspace.yaml", "registries:\n  '@a': " + own, "", true},
		{"uv run --with b c", "uv.toml", "index-url = '" + own + "'", "", true},
		{"uv run --with b c", "../pyproject.toml", "[[tool.uv.index]]\nurl = '" + own + "'", "", true},

		{"npx @other/b", ".npmrc", scoped, "", false},
		{"npx @a/b", ".npmrc", scoped, "@a:registry=" + own, false},
		{"npx @a/b", ".npmrc", "registry=https://mirror.test", scoped, false},
		{"npx @a/b", ".npmrc", "# " + scoped + "\nregistry=https://registry.npmjs.org/", "", false},
		{"npx --@a:registry=https://x.test @a/b", ".npmrc", scoped, "", false},
		{"env NPM_CONFIG_REGISTRY=https://x.test npx b", ".npmrc", "registry=" + own, "", false},
		{"uv run --index " + own + " --with b c", "uv.toml", "index-url = '" + own + "/'", "", false},
		{"uv run --no-config --with b c", "uv.toml", "index-url = '" + own + "'", "", false},
		{"uvx b", "uv.toml", "index-url = '" + own + "'", "", false},
	} {
		home := t.TempDir()
		if err := os.CopyFS(home, fstest.MapFS{
			".npmrc": {Data: []byte(c.user)}, "top/package.json": {Data: []byte(`{"workspaces":["*"]}`)}, "top/app/package.json": {Data: []byte("{}")},
			filepath.Join("top/app", c.file): {Data: []byte(c.text)},
		}); err != nil {
			t.Fatal(err)
		}
		line, err := launcher.Parse(program.Request{Argv: strings.Fields(c.line), Home: home, Dir: home + "/top/app", Env: []string{"NPM_CONFIG_GLOBALCONFIG=/dev/null"}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Load(line, home, Fixed{}); (err != nil) != c.refused || c.refused && strings.Contains(err.Error(), "own.test") {
			t.Errorf("%s beside %q: %v", c.line, c.text, err)
		}
	}
}
