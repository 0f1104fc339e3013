package hostconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"stockade/cmd/stockade/internal/document"
	"stockade/internal/files"
)

// A File is one host's config.
type File struct {
	Path    string // absolute, with its links not followed
	Host    Host
	Bytes   []byte
	Entries []*Entry
	// Discovered is set for a user-level config, which is found without being named.
	Discovered bool

	env     Env
	project string
	doc     *document.Document
}

// Open reads a config, whatever it is called. An error does not name the file.
func Open(path string, env Env) (*File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	data, err := files.ReadRegular(os.OpenFile, path, document.MaxSize)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failed.Err
	}
	return Parse(path, data, env)
}

const maxEntries = 2000

// Parse is [Open] for bytes that were read from an absolute path.
func Parse(path string, data []byte, env Env) (*File, error) {
	doc, err := document.Parse(path, data)
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, Bytes: data, env: env, doc: doc}
	f.Host, f.Discovered = ownerOf(path, env)
	if !f.Discovered {
		f.Host, f.project = identify(path, doc.Root)
	}
	for _, table := range tables() {
		for _, p := range find(doc.Root, table) {
			for i, node := range p.node.Children {
				if e := f.entry(node, p, i); e != nil {
					f.Entries = append(f.Entries, e)
				}
				if len(f.Entries) > maxEntries {
					return nil, fmt.Errorf("it has more than %d servers", maxEntries)
				}
			}
		}
	}
	// Continue also takes a file that is one entry and nothing else.
	if len(f.Entries) == 0 && doc.Root.Get("command").Is(document.Scalar) {
		doc.Root.Key = filepath.Base(path[:len(path)-len(filepath.Ext(path))])
		f.Entries = append(f.Entries, f.entry(doc.Root, place{}, 0)) // with a command, it is one
	}
	return f, nil
}

// A place is a node, and the key that stood for a path's "*".
type place struct {
	node *document.Node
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
				next = append(next, place{child, p.star})
			}
		}
		places = next
	}
	return places
}
