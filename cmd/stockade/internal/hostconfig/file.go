package hostconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"stockade/cmd/stockade/internal/document"
	"stockade/internal/files"
)

// A File is one host's config.
type File struct {
	Path    string // absolute, with its links not followed
	Host    Host
	Bytes   []byte
	Entries []*Entry
	// Discovered is set for a user-level config, and for a host's copy of a
	// plugin. wrap edits any other file only when it is named.
	Discovered bool
	Plugin     *Plugin // that it is part of, if any

	env     Env
	project string
	doc     *document.Document
}

// Open reads a config, whatever it is called. An error does not name the file.
func Open(path string, env Env) Found {
	abs, err := filepath.Abs(path)
	if err != nil {
		return Found{&File{Path: path}, err}
	}
	f := &File{Path: abs, env: env}
	f.Host, f.Discovered = ownerOf(abs, env)
	return load(f)
}

func load(f *File) Found {
	data, err := files.ReadRegular(os.OpenFile, f.Path, document.MaxSize)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return Found{f, failed.Err}
	}
	read, err := f.parse(data)
	return Found{cmp.Or(read, f), err}
}

const maxEntries = 2000

// agentServers finds the key of an agent's own servers. Hosts take front matter
// that is not quite YAML, so an agent without that key is not parsed.
var agentServers = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?im)^["']?mcp[-_]?servers["']? *:`) })

// parse returns the file as it is with these bytes.
func (f *File) parse(data []byte) (_ *File, err error) {
	f = &File{Path: f.Path, Host: f.Host, Bytes: data, Discovered: f.Discovered, Plugin: f.Plugin, env: f.env, project: f.project}
	if filepath.Ext(f.Path) == ".md" && !agentServers().Match(data) {
		data = nil
	}
	if f.doc, err = document.Parse(f.Path, data); err != nil {
		return nil, err
	}
	root := f.doc.Root
	if f.Host.ID == "" {
		f.Host, f.project = identify(f.Path, root)
	}
	for _, p := range f.tables() {
		for i, node := range p.node.Children {
			if e := f.entry(node, p, i); e != nil {
				f.Entries = append(f.Entries, e)
			}
			if len(f.Entries) > maxEntries {
				return nil, fmt.Errorf("it has more than %d servers", maxEntries)
			}
		}
	}
	// Continue also takes a file that is one entry and nothing else.
	if len(f.Entries) == 0 && root.Get("command").Is(document.Scalar) {
		root.Key = strings.TrimSuffix(filepath.Base(f.Path), filepath.Ext(f.Path))
		f.Entries = append(f.Entries, f.entry(root, place{}, 0)) // with a command, it is one
	}
	return f, nil
}

// tables returns the nodes whose children are the file's servers.
func (f *File) tables() (places []place) {
	if f.Plugin != nil {
		return f.pluginTables()
	}
	for _, path := range tables() {
		places = append(places, find(f.doc.Root, path)...)
	}
	return places
}

// A place is a node at a dotted path, and the key that stood for that path's "*".
type place struct {
	node *document.Node
	path string
	star string
}

// find returns the nodes at a dotted path.
func find(root *document.Node, path string) []place {
	places := []place{{node: root}}
	for key := range strings.SplitSeq(path, ".") {
		var next []place
		for _, p := range places {
			for _, child := range p.node.All(key) {
				if key == "*" {
					p.star = child.Key
				}
				next = append(next, place{child, path, p.star})
			}
		}
		places = next
	}
	return places
}
