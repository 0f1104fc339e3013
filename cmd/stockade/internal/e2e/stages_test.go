package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

// Each stage of a sandbox is our binary again. One import more can make it wait
// for every package's initialisation, and nothing else would show that.
func TestTheSandboxsStagesSkipMostInitialisation(t *testing.T) {
	t.Parallel()
	null, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	for name, firstSkipped := range map[string]string{"stockade-init": "net", "stockade-launcher": "net/http", "stockade": ""} {
		// With nothing to read on its descriptors, a stage ends at once.
		stage := exec.Cmd{
			Path: harness.Binary(t), Args: []string{name}, Env: []string{"GODEBUG=inittrace=1"},
			ExtraFiles: []*os.File{null, null, null, null},
		}
		trace, _ := stage.CombinedOutput()
		for _, pkg := range []string{"os", "net", "net/http"} {
			want := pkg != firstSkipped
			if strings.Contains(string(trace), "init "+pkg+" @") != want {
				t.Errorf("%s: want %s initialised: %v\n%s", name, pkg, want, trace)
			}
			if !want {
				break
			}
		}
	}
}

func TestWhatShortensAStartPrecedesMostInitialisation(t *testing.T) {
	t.Parallel()
	version := exec.Command(harness.Binary(t), "--version")
	version.Env = []string{"GODEBUG=inittrace=1"}
	trace, err := version.CombinedOutput()
	if before, _, found := strings.Cut(string(trace), "init os @"); err != nil || !found || !strings.Contains(before, "/boot @") {
		t.Errorf("want boot initialised before os: %v\n%s", err, trace)
	}
	if strings.Contains(string(trace), "santhosh-tekuri") || strings.Contains(string(trace), "opa/v1/ast @") {
		t.Errorf("want the schema validator and OPA left for their first use:\n%s", trace)
	}
}

func TestALauncherThatIsNotNeededEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet.Script{}).open(legacy, noCapabilities, "--backend", "none")
	harness.Eventually(t, "the init to be the supervisor's only child", func() bool {
		return slices.Equal(childNames(r.Process.Pid), []string{"stockade-init"})
	})
	r.settle()
}

// childNames returns the argv[0] of each child of a process, and "" for one that is not reaped.
func childNames(pid int) (names []string) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			cmdline, _ := os.ReadFile("/proc/" + child + "/cmdline")
			name, _, _ := strings.Cut(string(cmdline), "\x00")
			names = append(names, name)
		}
	}
	return names
}
