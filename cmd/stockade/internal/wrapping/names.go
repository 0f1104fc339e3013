package wrapping

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/supervisor"
)

const maxName = 32

// A namer gives each entry a name that nothing else on the machine has, for
// pins, grants and a private HOME go with a name.
type namer struct {
	store  *supervisor.Store
	taken  map[string]bool
	stored []string           // the names that the store knows
	former map[entryID]string // the name of its last wrap, if that is free
	last   map[string]int     // by stem, the last number given
}

func (s *Survey) newNamer(known []string) (*namer, error) {
	records, err := s.machine.records()
	if err != nil {
		return nil, err
	}
	n := &namer{s.machine.Store, map[string]bool{}, known, map[entryID]string{}, map[string]int{}}
	for _, survey := range []*Survey{s, s.machine.Survey()} {
		for _, server := range survey.Servers {
			n.taken[server.Name] = true
		}
	}
	for name, r := range records {
		if !n.taken[name] {
			n.former[r.id()] = name
		}
		n.taken[name] = true
	}
	return n, nil
}

func (n *namer) choose(s *Server) string {
	if name, ok := n.former[s.id]; ok {
		delete(n.former, s.id)
		return name
	}
	// Cline's marketplace calls an entry by its repository's address.
	key := strings.TrimRight(s.Key, "/")
	stem := cmp.Or(slug(key[strings.LastIndexByte(key, '/')+1:]), "server")
	command := s.command(s.Entry.Expand)
	taken := func(name string) bool {
		return n.taken[name] || slices.Contains(n.stored, name) && !n.store.Awaits(name, command)
	}
	plain := join(stem, "")
	name := plain
	if taken(name) {
		name = join(stem, cmp.Or(slug(filepath.Base(s.Project)), s.Host))
	}
	for taken(name) {
		n.last[stem]++
		name = join(stem, strconv.Itoa(n.last[stem]+1))
	}
	if slices.Contains(n.stored, name) {
		s.note("it gets what is already stored for %s, such as your grants", name)
	} else if slices.Contains(n.stored, plain) {
		s.note("%s is another server's name, so the grants of %[1]s do not count for this one", plain)
	}
	n.taken[name] = true
	return name
}

// join cuts the stem so that the suffix, which tells names apart, fits.
func join(stem, suffix string) string {
	suffix = suffix[:min(len(suffix), maxName/2)]
	if suffix != "" {
		suffix = "-" + suffix
	}
	return strings.TrimRight(strings.TrimRight(stem[:min(len(stem), maxName-len(suffix))], "-")+suffix, "-")
}

// slug keeps the ASCII letters and digits of a text, accents dropped.
func slug(text string) string {
	text = strings.Map(func(r rune) rune {
		switch {
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
			return r
		case 0x300 <= r && r <= 0x36f: // combining marks
			return -1
		}
		return ' '
	}, norm.NFD.String(strings.ToLower(text)))
	return strings.Join(strings.Fields(text), "-")
}

// scopeOf returns the host, and under it the project, if the entry has one.
func scopeOf(e *hostconfig.Entry) string {
	part := func(path, name string) string {
		return join(cmp.Or(slug(name), fmt.Sprintf("%.4x", sha256.Sum256([]byte(path)))), "")
	}
	scope, file := e.File.Host.ID, filepath.Base(e.File.Path)
	if scope == "" {
		scope = part(e.File.Path, strings.TrimSuffix(file, filepath.Ext(file)))
	}
	if e.Project != "" {
		scope += "/" + part(e.Project, filepath.Base(e.Project))
	}
	return scope
}

// HostScope is the scope that wrap would give the entry: its host, and its project if it has one.
func (s *Server) HostScope() string { return scopeOf(s.Entry) }

// NameOf is a valid name for a server that a config calls key.
func NameOf(key string) string { return join(cmp.Or(slug(key), "server"), "") }
