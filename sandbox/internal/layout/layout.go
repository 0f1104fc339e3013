// Package layout decides what a sandbox's file system holds. It turns grants
// into a list of mounts and links, which a backend then makes.
//
// Every mount's path is real: it holds no link. The links on the way to it are
// recreated inside, so the path works as the user spelled it.
package layout

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
)

// A Request lists what a sandbox is to show; sandbox.Plan explains the fields.
type Request struct {
	Dir, Home, PrivateHome      string
	Program, Named, Read, Write []string
	Create                      []string // those of the grants to make, if they are missing
	Links                       []Link
	Own                         []string
	Packages, HistoryDir        string
	Self                        string // our executable

	Repository func(path string, write bool) bool
	// Skipped is told of each path that is not shown or not protected, and why.
	Skipped func(path, why string)
	// Substitute, if set, returns a file to show in place of one that may hold a token, or "".
	Substitute func(path string) (string, error)
}

// A Kind says what is mounted.
type Kind int

// The kinds of [Mount].
const (
	Host        Kind = iota // the host's own file or folder, with its submounts
	PrivateHome             // the folder that stands in for HOME
	Memory                  // an empty tmpfs
	Hidden                  // something empty and unreadable, over a secret
	Empty                   // an empty, read-only file, where a write would be lost
	Proc                    // the sandbox's own /proc
	Terminals               // the sandbox's own /dev/pts
)

// A Mount is one entry of a [Layout].
type Mount struct {
	Path      string
	Kind      Kind
	Writable  bool
	Granted   bool        // asked for, as opposed to part of every sandbox
	RunsLater bool        // read-only, in a writable grant
	Checkout  string      // the granted worktree or submodule whose repository this is part of
	Database  bool        // a granted file that needs a journal beside it
	Link      string      // the granted path, if that leads here through a link
	Source    string      // Host, PrivateHome and Empty
	Info      fs.FileInfo // of Source, or of what is Hidden
	Pins      []string    // the folders in it that must not be renamed, each before those above it

	content []byte // of Source, if a copy would do
}

// IsDir reports whether the mount is a folder.
func (m *Mount) IsDir() bool { return m.Info == nil || m.Info.IsDir() }

// IsDevice reports whether the mount is a device, or a folder of them such as /dev/dri.
func (m *Mount) IsDevice() bool {
	return m.Kind == Host && files.Within(m.Source, "/dev") && !files.Within(m.Source, "/dev/shm")
}

// A Link is a symbolic link.
type Link = files.Link

// A Layout is a sandbox's file system.
type Layout struct {
	Dir     string // the working folder
	home    string
	own     []files.Route
	secrets secrets

	mounts    map[string]*Mount
	links     map[string]string
	pins      map[string]bool // the folders that cannot be renamed
	nested    []string        // the writable grants that the mount of another shows
	byEntries []string        // the folders that a grant shows entry by entry
	// runLater is what the last scan found, by path.
	runLater map[string]identity
	cut      []string // the grants that the last scan could not finish
}

// Mounts returns the mounts, each after those above it.
func (l *Layout) Mounts() []*Mount {
	all := slices.SortedFunc(maps.Values(l.mounts), func(a, b *Mount) int { return strings.Compare(a.Path, b.Path) })
	return slices.DeleteFunc(all, l.isCopied)
}

// isCopied reports whether [Layout.Prepare] puts the file into the read-only root, in place of a mount.
func (l *Layout) isCopied(m *Mount) bool {
	return m.content != nil && l.cover(filepath.Dir(m.Path)) == nil
}

// Add shows one of stockade's own files, read-only, at another path.
func (l *Layout) Add(path, source string) error {
	info, err := os.Stat(source)
	l.mounts[path] = &Mount{Path: path, Kind: Host, Source: source, Info: info}
	return err
}

// UnlockProc makes /proc writable, for a runtime that shows its program another.
func (l *Layout) UnlockProc() { l.mounts["/proc"].Writable = true }

// cover returns the mount that shows path, or nil for the sandbox's root.
func (l *Layout) cover(path string) *Mount { return cover(l.mounts, path) }

func cover(mounts map[string]*Mount, path string) *Mount {
	for ; path != "/"; path = filepath.Dir(path) {
		if m := mounts[path]; m != nil {
			return m
		}
	}
	return nil
}

// shows reports whether the host's real path is visible inside, and whether it is writable.
func (l *Layout) shows(path string) (visible, writable bool) {
	m := l.cover(path)
	visible = m != nil && m.Kind == Host
	return visible, visible && m.Writable
}
