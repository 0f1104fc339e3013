// Package managed turns one list of servers into each host's system-wide config
// and allow-list, so that every machine has the same command lines.
package managed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/pelletier/go-toml/v2"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/cmd/stockade/internal/wrapping"
	"stockade/internal/files"
)

// Read returns the servers of a list, which is a config in any host's format.
func Read(path string) (servers []wrapping.Portable, _ error) {
	list := hostconfig.Open(path, hostconfig.Env{Home: "/nonexistent", Lookup: func(string) (string, bool) { return "", false }})
	if list.Err != nil {
		return nil, fmt.Errorf("%s: %w", path, list.Err)
	}
	plain := regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	keys := map[string]string{} // by name
	for _, e := range list.Entries {
		if e.Disabled {
			continue
		}
		s, err := wrapping.PortableOf(e)
		name := s.Name(hostconfig.HostByID("claude-code")) // the longest suffix leaves the least of a key
		if !plain.MatchString(e.Key) {
			err = errors.New("some hosts take only letters, digits, - and _ in a name")
		} else if other, taken := keys[name]; taken {
			err = fmt.Errorf("it would get the same name as %s: rename one", other)
		}
		if err != nil {
			return nil, fmt.Errorf("%s, entry %s: %w", path, e.Key, err)
		}
		servers, keys[name] = append(servers, s), e.Key
	}
	if len(servers) == 0 {
		return nil, fmt.Errorf("%s has no server, and an empty list would turn MCP off for everybody", path)
	}
	return servers, nil
}

// A File is one host's config, or its allow-list.
type File struct {
	Host string `json:"host"`
	Path string `json:"path"`

	members []member
	text    []byte
}

// A member is a value that is ours, at a path of keys. The rest of its file is the administrator's.
type member struct {
	path  []string
	value any
}

// Write puts the files for these hosts under root. If one of them cannot be made, none is changed.
func Write(root, binary string, hostIDs []string, servers []wrapping.Portable) (all []File, err error) {
	for _, h := range hosts {
		if !slices.Contains(hostIDs, h.id) {
			continue
		}
		var entries []entry
		for _, s := range servers {
			entries = append(entries, entry{s, s.Line(binary, hostconfig.HostByID(h.id))})
		}
		for _, f := range h.files(entries) {
			f.Host, f.Path = h.id, filepath.Join(root, f.Path)
			if f.text, err = f.render(); err != nil {
				return nil, fmt.Errorf("nothing was written: %s: %w", f.Path, err)
			}
			all = append(all, f)
		}
	}
	for _, f := range all {
		if err := os.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
			return nil, err
		}
		if err := renameio.WriteFile(f.Path, f.text, 0o644, renameio.IgnoreUmask()); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// render lays our members over what the file has.
func (f File) render() ([]byte, error) {
	old, err := files.ReadText(f.Path, 1<<20)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	top, isTOML := map[string]any{}, strings.HasSuffix(f.Path, ".toml")
	if commented, _ := regexp.Match(`(?m)^([^"'#]|"([^"\\\n]|\\.)*"|'[^'\n]*')*#`, old); isTOML && commented {
		return nil, errors.New("its comments would be lost: take them out, or write to another folder and merge by hand")
	} else if isTOML {
		err = toml.Unmarshal(old, &top)
	} else if err = nil; len(bytes.TrimSpace(old)) > 0 {
		err = json.Unmarshal(old, &top)
	}
	if err != nil || top == nil {
		return nil, errors.New("its other settings would be lost, since it has comments or does not parse: correct that, or write to another folder")
	}
	for _, m := range f.members {
		table, last := top, len(m.path)-1
		for _, key := range m.path[:last] {
			inner, isTable := table[key].(map[string]any)
			if !isTable {
				inner = map[string]any{}
			}
			table[key], table = inner, inner
		}
		table[m.path[last]] = m.value
	}
	if isTOML {
		return toml.Marshal(top)
	}
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	err = enc.Encode(top)
	return text.Bytes(), err
}
