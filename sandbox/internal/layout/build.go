package layout

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"stockade/internal/files"
	"stockade/profiles"
)

// A builder adds to a layout, step by step.
type builder struct {
	*Layout
	req       *Request
	history   history
	grantOf   map[string]string // by the path of its mount
	checkouts []checkout
}

// Build decides the layout. It creates nothing but stockade's own folders, and [Request.Create].
func Build(req *Request) (*Layout, error) {
	home := files.Resolve("/", req.Home)
	if !filepath.IsAbs(req.Home) || home.Real == "/" {
		return nil, fmt.Errorf("HOME is %q, and must be an absolute path below /", req.Home)
	}
	dir := files.Resolve("/", req.Dir)
	b := &builder{
		Layout:  &Layout{Dir: dir.Real, home: home.Real, pins: map[string]bool{}, mounts: map[string]*Mount{}, links: map[string]string{}},
		req:     req,
		history: history{req.HistoryDir, map[string]bool{}},
		grantOf: map[string]string{},
	}
	b.secrets = findSecrets(home.Real)
	for _, path := range req.Own {
		b.own = append(b.own, files.Resolve("/", path))
	}
	b.addLinks(home.Links)
	b.addLinks(req.Links)
	b.addLinks(dir.Links)
	// Wider access comes first, so that each later step sees what is shown already.
	for _, step := range []func() error{
		b.addSystem, b.addHome, b.makeMissing, b.findCheckouts, b.addGrants, b.recordLinkedGrants, b.addNamed, b.addRepositories,
		b.hideSecrets, b.hideOwn, b.hideAliases, b.addProgram, b.addWorkingFolder, b.protectRunLater, b.substituteFiles, b.pinFolders,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return b.Layout, nil
}

func (b *builder) addLinks(links []Link) {
	for _, link := range links {
		b.links[link.Path] = link.Target
	}
}

// recordLinkedGrants lets it be noticed when the user points such a link elsewhere.
func (b *builder) recordLinkedGrants() error {
	for _, path := range slices.Concat(b.req.Read, b.req.Write) {
		if b.mounts[path] != nil {
			continue
		}
		if m := b.mounts[files.Real(path)]; m != nil && m.Granted {
			m.Link = path
		}
	}
	return nil
}

func (b *builder) bind(path string, info fs.FileInfo, writable bool) *Mount {
	m := &Mount{Path: path, Kind: Host, Source: path, Info: info, Writable: writable}
	if utf8.ValidString(path) {
		b.mounts[path] = m
	} else { // libcontainer passes paths as JSON
		b.req.Skipped(path, "cannot be mounted, as its name is not UTF-8")
	}
	return m
}

func (b *builder) addSystem() error {
	for _, m := range []*Mount{
		{Path: "/proc", Kind: Proc},
		{Path: "/dev", Kind: Memory},
		{Path: "/dev/pts", Kind: Terminals, Writable: true},
		{Path: "/dev/shm", Kind: Memory, Writable: true},
		{Path: "/tmp", Kind: Memory, Writable: true},
	} {
		b.mounts[m.Path] = m
	}
	devices := []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	for _, pattern := range append(devices, profiles.SystemPaths.Entries()...) {
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return err
		}
		for _, path := range paths {
			r := files.Resolve("/", path)
			if r.Err != nil {
				continue
			}
			b.addLinks(r.Links)
			if visible, _ := b.shows(r.Real); !visible {
				b.bind(r.Real, r.Info, false).content = smallSetting(r)
			}
		}
	}
	return nil
}

// smallSetting returns the content of a small, public file in /etc, or else nil.
// A copy of it is several times quicker to make than a mount.
func smallSetting(r files.Route) []byte {
	if !files.Within(r.Real, "/etc") || r.Info.Mode() != 0o644 {
		return nil
	}
	content, err := files.ReadRegular(os.OpenFile, r.Real, 256<<10)
	if err != nil {
		return nil
	}
	return content
}

func (b *builder) addHome() error {
	m := &Mount{Path: b.home, Kind: Memory, Writable: true}
	b.mounts[b.home] = m
	if b.req.PrivateHome == "" {
		return nil
	}
	if err := os.MkdirAll(b.req.PrivateHome, 0o700); err != nil {
		return fmt.Errorf("making the private HOME: %w", err)
	}
	r := files.Resolve("/", b.req.PrivateHome)
	m.Kind, m.Source, m.Info = PrivateHome, r.Real, r.Info
	return errors.Join(r.Err, os.Chmod(r.Real, 0o700)) // the server may have locked itself out
}

func (b *builder) addProgram() error {
	packages := ""
	if b.req.Packages != "" {
		packages = files.Resolve("/", b.req.Packages).Real
	}
	for _, path := range slices.Sorted(slices.Values(b.req.Program)) {
		r := files.Resolve("/", path)
		b.addLinks(r.Links)
		if visible, _ := b.shows(r.Real); visible {
			continue
		}
		link, planted := b.history.planted(r, b.home)
		fetched := files.Within(r.Real, packages) && r.Real != packages
		switch {
		case planted:
			return fmt.Errorf("the program's path %q leads through the link %q, in a folder that a server could write to", path, link.Path)
		case r.Err != nil:
			return fmt.Errorf("showing the program: %w", r.Err)
		case tooWide(r.Real, b.home) && !files.Within(r.Real, "/dev/shm"), b.secrets.barsProgram(r.Real), b.isOwn(r.Real) && !fetched:
			return fmt.Errorf("the program would need all of %q, which is not shown without a grant", r.Real)
		}
		if b.bind(r.Real, r.Info, false).IsDir() {
			b.addVenvScratch(r.Real)
		}
	}
	// A program's folder may hold secrets too.
	return cmp.Or(b.hideSecrets(), b.hideOwn())
}

func (b *builder) addWorkingFolder() error {
	visible, _ := b.shows(b.Dir)
	if !visible && b.mounts[b.Dir] == nil && b.Dir != "/" && b.Dir != "/etc" && !files.Within(b.Dir, "/proc") {
		b.mounts[b.Dir] = &Mount{Path: b.Dir, Kind: Memory, Writable: true}
	}
	return nil
}
