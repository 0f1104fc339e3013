package launcher

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"stockade/internal/files"
	"stockade/profiles"
)

// preferTool runs what `uv tool install` has installed, where uvx would: if that
// has the line's Python, options and packages. The index's package of the same name
// could be anybody's, so a case that only uv could decide is refused.
func (l *Line) preferTool(options []option) error {
	main, getenv := l.Specs[0], l.Request.Getenv
	tools := cmp.Or(getenv("UV_TOOL_DIR"), cmp.Or(getenv("XDG_DATA_HOME"), "~/.local/share")+"/uv/tools")
	dir := filepath.Join(l.abs(tools), main.Name)
	if main.Name == "" || !files.Exists(dir+"/uv-receipt.toml") {
		return nil
	}
	receipt, err := readFile(dir + "/uv-receipt.toml")
	if err != nil {
		return err
	}
	versions, indexed := toolPackages(dir)
	// A copy of the index's own package yields, so that its profile applies.
	if indexed && strings.Count(receipt, "{ name = ") == 1+strings.Count(receipt, "install-path") && profiles.HasBuiltin(l.Package) {
		return nil
	}

	var verdicts []verdict
	if python := cmp.Or(l.Python, getenv("UV_PYTHON")); python != "" {
		config, _ := readFile(dir + "/pyvenv.cfg") // then there is no telling
		_, version, _ := strings.Cut(config, "version_info = ")
		version, _, _ = strings.Cut(version, "\n")
		if python = strings.TrimPrefix(python, "python"); strings.IndexAny(python, "<>=!~") != 0 {
			python = "==" + python + ".*"
		}
		verdicts = append(verdicts, meets(version, python))
	}
	for _, o := range options {
		recorded := cmp.Or(strings.TrimRight(withoutUser(o.value[strings.Index(o.value, "=")+1:]), "/"), o.name[2:])
		if o.effect == sourceFile {
			verdicts = append(verdicts, unsure)
		} else if (o.effect == source || o.effect == passed) && !strings.Contains(receipt, strings.TrimPrefix(recorded, "./")) {
			verdicts = append(verdicts, unmet)
		}
	}
	for _, s := range l.Specs {
		_, extras, specifiers := splitRequirement(s.Text)
		if version, ok := versions[s.Name]; s.Name == "" || slices.ContainsFunc(extras, func(e string) bool { return !strings.Contains(receipt, `"`+NormalName(e)+`"`) }) {
			verdicts = append(verdicts, unsure)
		} else if ok {
			verdicts = append(verdicts, meets(version, specifiers))
		} else {
			verdicts = append(verdicts, unmet)
		}
	}
	switch slices.Max(verdicts) {
	case unsure:
		return fmt.Errorf("stockade cannot tell whether uv would run the %s that `uv tool install` has put in %q: give its executable as the command, or add --isolated to have the index's", main.Name, dir)
	case met:
		typed, _, _ := splitRequirement(main.Text)
		identity := l.Identity
		if l.runLocal(dir+"/bin", cmp.Or(l.Command, typed)); l.script != "" {
			l.Identity = identity
		}
	}
	return nil
}

// toolPackages returns the versions in an environment, and whether all came from an index.
func toolPackages(dir string) (versions map[string]string, indexed bool) {
	versions, indexed = map[string]string{}, true
	dists, _ := fs.Glob(os.DirFS(dir), "lib/*/site-packages/*.dist-info") // only a bad pattern fails
	for _, dist := range dists {
		name, version, _ := strings.Cut(strings.TrimSuffix(filepath.Base(dist), ".dist-info"), "-")
		versions[NormalName(name)], indexed = version, indexed && !files.Exists(filepath.Join(dir, dist, "direct_url.json"))
	}
	return versions, indexed
}

// splitRequirement takes "a[x,y]>=1,<2" apart.
func splitRequirement(text string) (name string, extras []string, specifiers string) {
	end := strings.IndexAny(text+" ", " [<>=!~;(")
	name, specifiers = text[:end], strings.ReplaceAll(text[end:], " ", "")
	if list, rest, ok := strings.Cut(specifiers, "]"); ok {
		extras, specifiers = strings.Split(strings.TrimPrefix(list, "["), ","), rest
	}
	return name, extras, specifiers
}

// A verdict on several conditions is the greatest of theirs.
type verdict int

const (
	met verdict = iota
	unsure
	unmet
)

// meets knows PEP 440 for versions that are made of numbers.
func meets(version, specifiers string) (v verdict) {
	for clause := range strings.FieldsFuncSeq(specifiers, func(c rune) bool { return c == ',' }) {
		text := strings.TrimLeft(clause, "<>=!~")
		operator := strings.TrimSuffix(clause, text)
		text, wild := strings.CutSuffix(text, ".*")
		have, want := release(version), release(text)
		if operator == "==" && text == version {
			continue
		} else if have == nil || want == nil {
			v = max(v, unsure)
			continue
		}
		n := len(want)
		want = append(want, make([]int, len(have))...) // 1.0 is 1.0.0
		have = append(have, make([]int, n)...)
		order := slices.Compare(have, want)
		same := order == 0 || wild && slices.Equal(have[:n], want[:n])
		if holds, known := map[string]bool{
			"==": same, "!=": !same, ">=": order >= 0, "<=": order <= 0, ">": order > 0, "<": order < 0,
			"~=": order >= 0 && slices.Equal(have[:n-1], want[:n-1]),
		}[operator]; !known {
			v = max(v, unsure)
		} else if !holds {
			v = unmet
		}
	}
	return v
}

func release(version string) (numbers []int) {
	for part := range strings.SplitSeq(version, ".") {
		n, err := strconv.Atoi(part)
		if err != nil {
			return nil
		}
		numbers = append(numbers, n)
	}
	return numbers
}
