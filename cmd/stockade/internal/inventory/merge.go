package inventory

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/internal/files"
)

const (
	maxFile = 256 << 20
	// maxAge is the age past which an inventory is reported as old. The timer runs every hour.
	maxAge = 48 * time.Hour
)

// A Question is what is asked of a fleet.
type Question struct {
	Packages []Query
	Floor    string // the digest that every machine should have; by default the commonest
	Now      time.Time
}

// A Fleet is the answer. docs/inventory.md describes each member.
type Fleet struct {
	Version  int `json:"version"`
	Machines int `json:"machines"`
	Accounts int `json:"accounts"`
	Servers  int `json:"servers"`

	Matches     []Row     `json:"matches"`
	Unknown     []Row     `json:"unknown"` // no match, but its dependencies are not known
	Packages    []Tally   `json:"packages"`
	Unprotected []Row     `json:"unprotected"`
	Floor       string    `json:"floor"`
	Stale       []Machine `json:"stale"`
	Old         []Machine `json:"old"`
	Gaps        []Gap     `json:"gaps"`
	Superseded  []string  `json:"superseded"`
}

// A Row is one server somewhere. The administrator's entries have no account.
type Row struct {
	Machine   string          `json:"machine"`
	Account   string          `json:"account,omitempty"`
	Server    string          `json:"server"`
	Host      string          `json:"host,omitempty"`
	File      string          `json:"file,omitempty"`
	Status    wrapping.Status `json:"status"`
	Disabled  bool            `json:"disabled,omitempty"`
	Program   string          `json:"program,omitempty"`
	LastStart time.Time       `json:"last_start,omitzero"`
	Running   bool            `json:"running,omitempty"`
	Refused   bool            `json:"refused,omitempty"`

	Package    string `json:"package,omitempty"` // that matched
	Dependency bool   `json:"dependency,omitempty"`
}

// A Tally counts the machines that have a package as a server.
type Tally struct {
	Package  string `json:"package"`
	Machines int    `json:"machines"`
}

// A Machine is where an inventory came from.
type Machine struct {
	Machine   string    `json:"machine"`
	Inventory string    `json:"inventory"`
	Collected time.Time `json:"collected"`
	Floor     Floor     `json:"floor"`
}

// A Gap is something that could not be read, and may hide a server.
type Gap struct {
	Inventory string `json:"inventory"`
	Machine   string `json:"machine,omitempty"`
	Account   string `json:"account,omitempty"`
	File      string `json:"file,omitempty"`
	Error     string `json:"error"`
}

// Is reports whether a file is an inventory, even one that this release cannot read.
func Is(path string) bool {
	data, _ := files.ReadRegular(os.OpenFile, path, maxFile) // whoever reads it next says why not
	_, err := parse(files.UTF8(data))
	return !errors.Is(err, errNoInventory)
}

// A part is what one file adds. The inventory itself is not kept.
type part struct {
	Fleet
	from     Machine
	id       string // empty if the file could not be read
	packages map[string]bool
}

// Merge reads inventories. Of several from one machine it takes the latest.
func Merge(paths []string, q Question) *Fleet {
	parts, turns := make([]*part, len(paths)), make(chan struct{}, min(runtime.GOMAXPROCS(0), 8))
	var wg sync.WaitGroup
	for i, path := range paths {
		turns <- struct{}{}
		wg.Go(func() {
			parts[i] = readPart(path, q)
			<-turns
		})
	}
	wg.Wait()
	slices.SortStableFunc(parts, func(a, b *part) int {
		return cmp.Or(cmp.Compare(a.id, b.id), b.from.Collected.Compare(a.from.Collected))
	})

	f := &Fleet{Version: version, Matches: []Row{}, Unknown: []Row{}, Packages: []Tally{}, Unprotected: []Row{}, Stale: []Machine{}, Old: []Machine{}, Gaps: []Gap{}, Superseded: []string{}}
	var machines []Machine
	packages := map[string]int{}
	for i, p := range parts {
		if p.id != "" && i > 0 && p.id == parts[i-1].id {
			f.Superseded = append(f.Superseded, p.from.Inventory)
			continue
		} else if p.id != "" {
			machines = append(machines, p.from)
		}
		f.Accounts, f.Servers = f.Accounts+p.Accounts, f.Servers+p.Servers
		f.Matches, f.Unknown = append(f.Matches, p.Matches...), append(f.Unknown, p.Unknown...)
		f.Unprotected, f.Gaps = append(f.Unprotected, p.Unprotected...), append(f.Gaps, p.Gaps...)
		for name := range p.packages {
			packages[name]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(packages)) {
		f.Packages = append(f.Packages, Tally{name, packages[name]})
	}
	f.Machines, f.Floor = len(machines), cmp.Or(q.Floor, commonest(machines))
	for _, m := range machines {
		if m.Floor.Digest != f.Floor || m.Floor.Mode == "invalid" || m.Floor.Error != "" {
			f.Stale = append(f.Stale, m)
		}
		if q.Now.Sub(m.Collected) > maxAge {
			f.Old = append(f.Old, m)
		}
	}
	return f
}

// commonest is empty only if no machine has a floor.
func commonest(machines []Machine) (digest string) {
	counts := map[string]int{}
	for _, m := range machines {
		if d := m.Floor.Digest; d != "" {
			if counts[d]++; counts[d] > counts[digest] {
				digest = d
			}
		}
	}
	return digest
}

func readPart(path string, q Question) *part {
	p := &part{packages: map[string]bool{}}
	var inv *Inventory
	data, err := files.ReadText(path, maxFile)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	} else if err == nil {
		inv, err = parse(data)
	}
	if err != nil {
		p.Gaps = []Gap{{Inventory: path, Error: err.Error()}}
		return p
	}
	p.from, p.id, p.Accounts = Machine{inv.Machine, path, inv.Collected, inv.Floor}, inv.Machine+"\x00"+inv.MachineID, len(inv.Accounts)
	if !inv.Whole { // it replaces neither root's nor another user's
		p.id += "\x00" + path
		p.Gaps = append(p.Gaps, Gap{Inventory: path, Machine: inv.Machine, Error: "it has only one account, since root did not take it"})
	}
	for _, a := range append([]Account{{Holdings: inv.System}}, inv.Accounts...) {
		if a.Error != "" {
			p.Gaps = append(p.Gaps, Gap{path, inv.Machine, a.Name, "", a.Error})
		}
		for _, fault := range a.Unreadable {
			p.Gaps = append(p.Gaps, Gap{path, inv.Machine, a.Name, fault.File, fault.Error})
		}
		for _, s := range a.Servers {
			p.add(a.Name, s, q)
		}
	}
	return p
}

func (p *part) add(account string, s Server, q Question) {
	p.Servers++
	row := Row{
		Machine: p.from.Machine, Account: account, Server: cmp.Or(s.Name, s.Entry), Host: s.Host, File: s.File, Status: s.Status,
		Disabled: s.Disabled, Program: s.Program, LastStart: s.LastStart, Running: s.Running, Refused: s.Refused != "",
	}
	if s.Status != wrapping.Protected && s.Status != wrapping.Supplied {
		p.Unprotected = append(p.Unprotected, row)
	}
	own := s.packages()
	for _, name := range own {
		p.packages[name] = true
	}
	if len(q.Packages) == 0 {
		return
	}
	before := len(p.Matches)
	for i, list := range [][]string{own, s.Dependencies} {
		for _, name := range list {
			if slices.ContainsFunc(q.Packages, func(q Query) bool { return q.matches(name) }) && (i == 0 || !slices.Contains(own, name)) {
				match := row
				match.Package, match.Dependency = name, i > 0
				p.Matches = append(p.Matches, match)
			}
		}
	}
	locked := s.Status == wrapping.Protected && len(s.Dependencies) > 0
	if len(p.Matches) == before && !locked && !strings.HasPrefix(s.Program, "url:") {
		p.Unknown = append(p.Unknown, row)
	}
}

// packages returns what it last ran, and what its entry asks for unless a lock settles that.
func (s Server) packages() (all []string) {
	if s.Package != "" {
		version := s.Version
		if strings.HasPrefix(s.Package, "image:") {
			version = s.Digest
		}
		all = append(all, strings.TrimSuffix(canonical(s.Package)+"@"+version, "@"))
	}
	for _, asked := range s.Asks {
		if asked = canonical(asked); !slices.Contains(all, asked) && (asked != canonical(s.Package) || s.Status != wrapping.Protected) {
			all = append(all, asked)
		}
	}
	if strings.HasPrefix(s.Program, "url:") {
		all = append(all, s.Program)
	}
	return all
}
