package e2e

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

var recordAPI = flag.Bool("record-api", false, "add today's exported names to "+apiFile+", as a release does")

// apiFile has a line "NAME: WHAT IT IS" for all that a release has exported.
const apiFile = "testdata/api.txt"

func TestTheGoAPIOfTheLastReleaseIsKept(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(apiFile)
	must(t, err)
	promised := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, what, _ := strings.Cut(strings.TrimSpace(line), ": ")
		promised[name] = what
	}
	packages := publicPackages(t)
	today := describeAPI(packages, func(name string) bool { return promised[name] != "" })
	for _, name := range slices.Sorted(maps.Keys(promised)) {
		if now, kept := today[name]; !kept {
			t.Errorf("%s is gone; it was: %s", name, promised[name])
		} else if now != promised[name] {
			t.Errorf("%s has changed\nwas: %s\nnow: %s", name, promised[name], now)
		}
	}
	if *recordAPI && !t.Failed() {
		var lines []string
		for name, what := range describeAPI(packages, func(string) bool { return true }) {
			lines = append(lines, name+": "+what+"\n")
		}
		must(t, os.WriteFile(apiFile, []byte(strings.Join(slices.Sorted(slices.Values(lines)), "")), 0o644))
	} else if len(promised) == 0 {
		t.Error(apiFile + " is empty")
	}
}

// publicPackages reads the compiler's export data, which building the binary has left in Go's cache.
func publicPackages(t *testing.T) (packages []*types.Package) {
	harness.Binary(t)
	paths := []string{"stockade/profiles", "stockade/sandbox", "stockade/interpose", "stockade/supervisor"}
	list := exec.Command("go", append([]string{"list", "-export", "-f", "{{.Export}}"}, paths...)...)
	list.Dir = harness.Root()
	output, err := list.Output()
	must(t, err)
	exports := strings.Split(string(output), "\n")
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[slices.Index(paths, path)])
	})
	for _, path := range paths {
		pkg, err := imports.Import(path)
		must(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

// An api describes what a caller can reach. It calls each of our types by its
// first public name or, if there is none, by the first place that shows it. So
// a type can move behind an alias, and an internal one can be renamed.
type api struct {
	wanted  func(name string) bool // additions are left out, or they could rename a type
	lines   map[string]string
	names   map[*types.TypeName]string
	pending []*types.TypeName
}

func describeAPI(packages []*types.Package, wanted func(string) bool) map[string]string {
	a := &api{wanted: wanted, lines: map[string]string{}, names: map[*types.TypeName]string{}}
	each := func(visit func(string, types.Object)) {
		for _, pkg := range packages {
			for _, short := range pkg.Scope().Names() {
				if name := pkg.Name() + "." + short; token.IsExported(short) && wanted(name) {
					visit(name, pkg.Scope().Lookup(short))
				}
			}
		}
	}
	each(func(name string, o types.Object) {
		if _, isType := o.(*types.TypeName); isType {
			if named, ok := types.Unalias(o.Type()).(*types.Named); ok {
				a.nameOf(named.Obj(), name)
			}
		}
	})
	each(func(name string, o types.Object) {
		switch o := o.(type) {
		case *types.Const:
			a.add(name, "const "+o.Val().ExactString()+" ", o.Type())
		case *types.Var:
			a.add(name, "var ", o.Type())
		case *types.TypeName:
			a.add(name, "another name for ", o.Type()) // its first name gets its members below
		default:
			a.add(name, "", o.Type())
		}
	})
	for ; len(a.pending) > 0; a.pending = a.pending[1:] { // members can show more types
		a.members(a.names[a.pending[0]], a.pending[0].Type())
	}
	return a.lines
}

func (a *api) nameOf(o *types.TypeName, place string) string {
	if o.Pkg() == nil || !strings.HasPrefix(o.Pkg().Path(), "stockade/") {
		return types.TypeString(o.Type(), nil)
	}
	if a.names[o] == "" {
		a.names[o], a.pending = place, append(a.pending, o)
	}
	return a.names[o]
}

func (a *api) add(name, prefix string, of types.Type) {
	if a.wanted(name) {
		a.lines[name] = prefix + a.spell(of, name)
	}
}

func (a *api) members(name string, named types.Type) {
	if types.Comparable(named) {
		a.lines[name+" =="] = "allowed"
	}
	switch under := named.Underlying().(type) {
	case *types.Struct:
		a.lines[name] = "struct"
		a.fields(name, under)
	case *types.Interface:
		a.lines[name] = fmt.Sprintf("interface of %d methods", under.NumMethods())
	default:
		a.add(name, "type ", under)
	}
	for _, set := range []struct {
		prefix string
		of     types.Type
	}{{"pointer method ", types.NewPointer(named)}, {"method ", named}} {
		methods := slices.Collect(types.NewMethodSet(set.of).Methods())
		slices.SortFunc(methods, func(x, y *types.Selection) int { return strings.Compare(x.Obj().Name(), y.Obj().Name()) })
		for _, m := range methods {
			if m.Obj().Exported() {
				a.add(name+"."+m.Obj().Name(), set.prefix, m.Type())
			}
		}
	}
}

// fields takes promoted ones first, as the struct's own hide them.
func (a *api) fields(name string, s *types.Struct) {
	for f := range s.Fields() {
		inner := f.Type().Underlying()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem().Underlying()
		}
		if inner, ok := inner.(*types.Struct); ok && f.Embedded() {
			a.fields(name, inner)
		}
	}
	for i := range s.NumFields() {
		if f := s.Field(i); f.Exported() {
			a.add(name+"."+f.Name(), strings.TrimSpace("field "+s.Tag(i))+" ", f.Type())
		}
	}
}

// spell leaves out the names of parameters.
func (a *api) spell(of types.Type, place string) string {
	list := func(label string, all []types.Type) string {
		var parts []string
		for i, each := range all {
			parts = append(parts, a.spell(each, fmt.Sprintf("%s.%s%d", place, label, i)))
		}
		return strings.Join(parts, ", ")
	}
	tuple := func(label string, vars *types.Tuple) string {
		var all []types.Type
		for v := range vars.Variables() {
			all = append(all, v.Type())
		}
		return list(label, all)
	}
	switch of := types.Unalias(of).(type) {
	case *types.Named:
		name := a.nameOf(of.Obj(), "("+place+")")
		if of.TypeArgs().Len() > 0 {
			name += "[" + list("arg", slices.Collect(of.TypeArgs().Types())) + "]"
		}
		return name
	case *types.Pointer:
		return "*" + a.spell(of.Elem(), place)
	case *types.Slice:
		return "[]" + a.spell(of.Elem(), place)
	case *types.Map:
		return "map[" + a.spell(of.Key(), place+".key") + "]" + a.spell(of.Elem(), place)
	case *types.Signature:
		params := tuple("in", of.Params())
		if of.Variadic() {
			params += "..."
		}
		return "func(" + params + ") (" + tuple("out", of.Results()) + ")"
	default:
		return types.TypeString(of, nil)
	}
}
