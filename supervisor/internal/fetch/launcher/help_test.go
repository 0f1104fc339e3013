package launcher

import (
	"archive/zip"
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
)

// installed prepares a launcher that scripts/tools has installed, or else the one on PATH.
func installed(t *testing.T, home string, argv ...string) *exec.Cmd {
	path, err := exec.LookPath(filepath.Join(cmp.Or(os.Getenv("STOCKADE_TOOLS"), "/var/cache/stockade-tools"), "bin", argv[0]))
	if err != nil {
		path, err = exec.LookPath(argv[0])
	}
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	cmd := exec.Command(path, argv[1:]...)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=/usr/local/bin:/usr/bin:/bin", "UV_OFFLINE=1", "npm_config_update_notifier=false"}
	return cmd
}

func TestTheTablesCoverTheLaunchersHelp(t *testing.T) {
	// Package registry passes these on as they are.
	const settings = `UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_INDEX_STRATEGY UV_RESOLUTION UV_PRERELEASE
		UV_EXCLUDE_NEWER UV_PYTHON UV_SYSTEM_CERTS UV_INSECURE_HOST UV_CONFIG_FILE UV_NO_CONFIG`
	flag := regexp.MustCompile(`(?m)(?:^ {2,6}|\[)(?:(-\w)(?:, |\|))?(--[a-z-]+)( <)?(?:[^\n]*)`)
	for line, table := range map[string]flags{"uvx --help": uvFlags, "uv run --help": uvFlags, "npx --help": nodeFlags, "npm exec --help": nodeFlags} {
		out, err := installed(t, t.TempDir(), strings.Fields(line)...).Output()
		help := strings.ReplaceAll(string(out), "] [", "]\n[")
		if strings.HasPrefix(line, "np") { // its descriptions repeat the flags without their values
			help = regexp.MustCompile(`(?m)^ .*`).ReplaceAllString(help, "")
		}
		found := flag.FindAllStringSubmatch(help, -1)
		if err != nil || len(found) < 5 {
			t.Fatalf("%s: %v\n%s", line, err, out)
		}
		for _, m := range found {
			long, valued, ok := table.lookup(m[2])
			if short, _, _ := table.lookup(cmp.Or(m[1], m[2])); !ok || short != long || valued != (m[3] != "") {
				t.Errorf("%s: the table does not fit %q", line, m[0])
			}
		}
		for _, name := range regexp.MustCompile(`UV_[A-Z_]+`).FindAllString(help, -1) {
			if _, _, ok := table.lookup(name); !ok && !listed(settings, name) {
				t.Errorf("%s: the table lacks %s", line, name)
			}
		}
	}
}

// Each line is run by the real uvx, whose index has a namesake of the installed tool.
func TestAnInstalledToolRunsWhereUVWouldRunIt(t *testing.T) {
	home := t.TempDir()
	tree := fstest.MapFS{".config/uv/uv.toml": {Data: []byte("no-index = true\nfind-links = ['" + home + "/index']")}, "other/none": {}}
	for _, wheel := range []string{"own/demo-1.0", "index/demo-2.0", "index/extra-1.0"} {
		tree[wheel+"-py3-none-any.whl"] = &fstest.MapFile{Data: printsItsPrefix(filepath.Base(wheel))}
	}
	if err := os.CopyFS(home, tree); err != nil {
		t.Fatal(err)
	}
	if out, err := installed(t, home, "uv", "tool", "install", "own/demo-1.0-py3-none-any.whl").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, line := range []string{
		"demo", "demo@1", "demo>=1,<3", "--from Demo demo", "-U --no-index demo", "-p 3 demo",
		"demo@latest", "demo>1", "--isolated demo", "--with extra demo", "-f other demo", "--prerelease allow demo",
	} {
		argv := strings.Fields("uvx " + line)
		out, err := installed(t, home, argv...).Output()
		req := request(home, argv...)
		req.Home = home
		l, ourErr := Parse(req, nil)
		if err != nil || ourErr != nil || (l.Local != "") != strings.Contains(string(out), "/uv/tools/demo") {
			t.Errorf("%s: uv ran %s, %v; we chose %+v, %v", line, out, err, l, ourErr)
		}
	}
}

func printsItsPrefix(nameAndVersion string) []byte {
	name, version, _ := strings.Cut(nameAndVersion, "-")
	info := nameAndVersion + ".dist-info/"
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for file, text := range map[string]string{
		name + ".py": "import sys\ndef main(): print(sys.prefix)", info + "RECORD": "",
		info + "METADATA":         "Metadata-Version: 2.1\nName: " + name + "\nVersion: " + version + "\n",
		info + "WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "entry_points.txt": "[console_scripts]\n" + name + " = " + name + ":main\n",
	} {
		f, _ := w.Create(file) // writing to memory cannot fail
		_, _ = f.Write([]byte(text))
	}
	_ = w.Close()
	return data.Bytes()
}
