package profiles

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"stockade/internal/files"
)

// maxFile bounds a settings file, far above any real one.
const maxFile = 1 << 20

// A table is a TOML table whose keys have not been looked at yet.
type table = map[string]any

// Parse reads a settings file. Source names it in errors and in [Value].
func Parse(source string, file []byte) (Layer, error) {
	t, err := ParseTable(file)
	if err != nil {
		return Layer{}, fmt.Errorf("%s: %w", source, err)
	}
	return layerOf(source, t)
}

// ParseTable reads a TOML file as people save one, and leaves its keys to the
// caller. An error names the line.
func ParseTable(file []byte) (map[string]any, error) {
	if len(file) > maxFile {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	file = files.UTF8(file)
	var t table
	err := toml.Unmarshal(file, &t)
	syntax, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return t, err
	}
	line, column := syntax.Position()
	// The parser would name only the first byte of a no-break space or a curly quote.
	if lines := strings.Split(string(file), "\n"); line <= len(lines) && column <= len(lines[line-1]) {
		if c, size := utf8.DecodeRuneInString(lines[line-1][column-1:]); size > 1 {
			return nil, fmt.Errorf("line %d: %#U cannot stand there: use plain spaces and quotes", line, c)
		}
	}
	return nil, fmt.Errorf("line %d: %s", line, strings.TrimPrefix(syntax.Error(), "toml: "))
}

func layerOf(source string, t table) (Layer, error) {
	layer := Layer{Source: source}
	t, err := respell(t)
	if revoke, ok := t["revoke"].(table); ok {
		delete(t, "revoke")
		if revoke, err = respell(revoke); err == nil {
			layer.Revoke, err = texts(revoke)
		}
	}
	if err == nil {
		layer.Set, err = texts(t)
	}
	if err != nil {
		return Layer{}, fmt.Errorf("%s: %w", source, err)
	}
	if _, ok := layer.Set["name"]; ok {
		return Layer{}, fmt.Errorf("%s: name cannot be set in a file: pass --name", source)
	}
	_, err = Merge(layer)
	return layer, err
}

// respell writes a table's keys as flags are written.
func respell(t table) (table, error) {
	out := table{}
	for _, key := range slices.Sorted(maps.Keys(t)) {
		name := strings.ReplaceAll(strings.ToLower(key), "_", "-")
		if _, twice := out[name]; twice {
			return nil, fmt.Errorf("%q is set twice, in two spellings", key)
		}
		out[name] = t[key]
	}
	return out, nil
}

func texts(t table) (map[string][]string, error) {
	out := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(t)) {
		word, err := lookUp(name)
		if err != nil {
			return nil, err
		}
		if out[name], err = word.texts(t[name]); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return out, nil
}

func (s Setting) texts(value any) ([]string, error) {
	items, isArray := value.([]any)
	if !isArray {
		items = []any{value}
	} else if !s.List && !s.field.join {
		return nil, errors.New("it takes one value, not a list")
	}
	texts := make([]string, len(items))
	for i, item := range items {
		switch item.(type) {
		case table, []any:
			return nil, fmt.Errorf("write it as %s = [%q], not as a table", strings.ReplaceAll(s.Name, "-", "_"), s.Arg)
		}
		texts[i] = fmt.Sprint(item)
	}
	if s.field.join {
		return []string{strings.Join(texts, ",")}, nil
	}
	return texts, nil
}
