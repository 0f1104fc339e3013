package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"stockade/cmd/stockade/internal/inventory"
	"stockade/supervisor"
)

// A fleetReport is a run of report on inventories.
type fleetReport struct {
	packages *[]string
	floor    *string
}

func fleetFlags(flags *pflag.FlagSet) fleetReport {
	return fleetReport{
		packages: flags.StringArray("package", nil, "find who has this `NAME`[@VERSION], also as a dependency"),
		floor:    flags.String("floor", "", "compare each floor with this `FOLDER` or digest, and not with the commonest"),
	}
}

// openFolders puts its JSON files in the place of each folder that has an inventory.
func openFolders(paths []string) (all []string) {
	for _, path := range paths {
		found, _ := fs.Glob(os.DirFS(path), "*.json") // only a bad pattern fails
		for i, name := range found {
			found[i] = filepath.Join(path, name)
		}
		if !slices.ContainsFunc(found, inventory.Is) {
			found = []string{path}
		}
		all = append(all, found...)
	}
	return all
}

func (r fleetReport) applies(files []string) bool {
	return len(*r.packages) > 0 || *r.floor != "" || slices.ContainsFunc(files, inventory.Is)
}

func (r fleetReport) report(c *call, asJSON bool) (err error) {
	if len(c.args) == 0 {
		return usagef("name the files that `stockade inventory` wrote")
	}
	q := inventory.Question{Floor: *r.floor, Now: time.Now()}
	for _, text := range *r.packages {
		query, err := inventory.ParseQuery(text)
		if err != nil {
			return usageError{err}
		}
		q.Packages = append(q.Packages, query)
	}
	if isDigest, _ := regexp.MatchString(`^sha256:[0-9a-f]{64}$`, q.Floor); !isDigest && q.Floor != "" {
		if q.Floor, err = supervisor.FloorDigest(*r.floor); err != nil {
			return err
		} else if q.Floor == "" {
			return usagef("--floor %s is neither a whole digest, nor a folder with the files of /etc/stockade", *r.floor)
		}
	}
	f := inventory.Merge(c.args, q)
	findings := len(f.Unprotected) + len(f.Stale)
	if len(q.Packages) > 0 {
		findings = len(f.Matches)
	}
	return c.out.result(asJSON, f, findings+len(f.Gaps) == 0, func() {
		c.out.printf("%s, %s, %s\n", count(f.Machines, "machine"), count(f.Accounts, "account"), count(f.Servers, "server"))
		if len(q.Packages) > 0 {
			showMatches(c.out, f)
		} else {
			showPackages(c.out, f)
			showUnprotectedRows(c.out, f.Unprotected)
		}
		showFloors(c.out, f, *r.floor != "")
		showGaps(c.out, f)
	})
}

func heading(t *terminal, format string, args ...any) {
	t.printf("\n%s\n", t.paint(bold, format, args...))
}

// showMatches cuts no name short and leaves out no row: each is somebody to call.
func showMatches(t *terminal, f *inventory.Fleet) {
	heading(t, "Who has it: %s", count(len(f.Matches), "server"))
	rows := [][]styled{{"MACHINE", "ACCOUNT", "SERVER", "PACKAGE", "STATUS", "LAST START", ""}}
	for _, m := range f.Matches {
		var notes []string
		for note, holds := range map[string]bool{"dependency": m.Dependency, "refused": m.Refused, "disabled": m.Disabled} {
			if holds {
				notes = append(notes, note)
			}
		}
		pkg := clip(m.Package, 120)
		if slices.Sort(notes); len(notes) > 0 {
			pkg += sprintf(" (%s)", strings.Join(notes, ", "))
		}
		rows = append(rows, []styled{clip(m.Machine, 64), clip(cmp.Or(m.Account, everybody), 64), clip(m.Server, 32), pkg, showStatus(t, m.Status), lastStart(m.LastStart, m.Running), ""})
	}
	if len(f.Matches) > 0 {
		t.table(rows)
	}
	if len(f.Unknown) > 0 {
		t.printf("\n")
		t.say("", "%s no locked tree, and may have it as a dependency. --json lists them as `unknown`.", t.paint(yellow, "%s had", count(len(f.Unknown), "other server")))
	}
}

func showPackages(t *terminal, f *inventory.Fleet) {
	heading(t, "Packages: %d", len(f.Packages))
	for _, p := range f.Packages {
		t.field(sprintf("  %s", count(p.Machines, "machine")), 17, sprintf("%s", p.Package))
	}
}

func showUnprotectedRows(t *terminal, rows []inventory.Row) {
	heading(t, "Not protected: %s", count(len(rows), "server"))
	groups := map[string][]string{}
	for _, r := range rows {
		what := fmt.Sprintf("%s (%s)", cmp.Or(r.Program, r.Server), r.Status)
		groups[what] = append(groups[what], strings.TrimPrefix(r.Account+"@"+r.Machine, "@"))
	}
	showGroups(t, groups)
}

func showFloors(t *terminal, f *inventory.Fleet, given bool) {
	heading(t, "Stale floor: %s", count(len(f.Stale), "machine"))
	if f.Floor == "" {
		t.say("  ", "No machine has a floor.")
	} else if !given {
		t.say("  ", "Compared with the commonest, %s. Pass --floor to name the right one.", shortDigest(f.Floor))
	}
	groups := map[string][]string{}
	for _, m := range f.Stale {
		what := strings.TrimSpace(m.Floor.Mode + " " + cmp.Or(m.Floor.Error, shortDigest(m.Floor.Digest)))
		groups[what] = append(groups[what], m.Machine)
	}
	showGroups(t, groups)
}

func showGaps(t *terminal, f *inventory.Fleet) {
	groups := map[string][]string{}
	for _, g := range f.Gaps {
		where := cmp.Or(strings.TrimPrefix(g.Account+"@"+g.Machine, "@"), g.Inventory)
		groups[g.Error] = append(groups[g.Error], strings.TrimSpace(where+" "+g.File))
	}
	for _, m := range f.Old {
		const why = "its inventory is over two days old"
		groups[why] = append(groups[why], m.Machine)
	}
	if len(f.Superseded) > 0 {
		groups["left out for a later one from the same machine"] = f.Superseded
	}
	if len(groups) > 0 {
		heading(t, "What this may miss")
		showGroups(t, groups)
	}
}

// showGroups names the first few of each group. The JSON has all.
func showGroups(t *terminal, groups map[string][]string) {
	for _, what := range slices.Sorted(maps.Keys(groups)) {
		t.wrap("  ", "    ", sprintf("%s: %s", clip(what, 300), t.paint(dim, "%s", someOf(groups[what], 8))))
	}
}
