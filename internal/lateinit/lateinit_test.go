package lateinit

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	opa "github.com/open-policy-agent/opa/v1/ast"
	_ "github.com/open-policy-agent/opa/v1/rego"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// packageOf goes by the task's first function.
func packageOf(t *task) string {
	name := runtime.FuncForPC(*(*uintptr)(unsafe.Add(unsafe.Pointer(t), unsafe.Sizeof(*t)))).Name()
	slash := strings.LastIndex(name, "/")
	return name[:slash+strings.Index(name[slash:], ".")]
}

// A new Go or a new library could move a record, and leave us marking another.
func TestTheRecordsAreTheLibrariesAndAreLeftAloneOnceDone(t *testing.T) {
	for _, record := range slices.Concat(Validator.packages, Rego.packages) {
		if record.state != done || record.functions == 0 {
			t.Fatalf("a record reads %+v", *record)
		}
	}
	if got := packageOf(&validator); got != "github.com/santhosh-tekuri/jsonschema/v6" {
		t.Errorf("the validator's record is that of %s", got)
	}
	draft, builtins := jsonschema.Draft2020, len(opa.Builtins)
	PutOff()
	Validator.Finish()
	if Rego.Finish(); jsonschema.Draft2020 != draft || len(opa.Builtins) != builtins {
		t.Error("a library was initialised twice")
	}
}

// Otherwise a package would be initialised before one that it imports.
func TestRegoHasEveryPackageThatImportsOneOfItsOwnAndInOrder(t *testing.T) {
	var have []string
	for _, record := range Rego.packages {
		have = append(have, packageOf(record))
	}
	boot := exec.Command(os.Args[0], "-test.run=^$")
	boot.Env = []string{"GODEBUG=inittrace=1"}
	trace, err := boot.CombinedOutput()
	if err != nil {
		t.Fatal(err)
	}
	list, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "github.com/open-policy-agent/opa/v1/rego").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(list)) {
		words := strings.Fields(line)
		if !strings.Contains(string(trace), "init "+words[0]+" @") {
			continue // it has nothing to initialise
		}
		for _, imported := range words[1:] {
			if at := slices.Index(have, imported); at >= 0 && slices.Index(have, words[0]) < at {
				t.Errorf("%s must be in the list, after %s", words[0], imported)
			}
		}
	}
}
