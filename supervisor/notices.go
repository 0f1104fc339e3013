package supervisor

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/ledger"
	"stockade/supervisor/internal/spec"
)

// A Block is a connection that a server was refused, and still would be.
type Block struct {
	ledger.Block
	// Grant is the command that would let it through, if one would.
	Grant string `json:"grant,omitempty"`
}

// blocksOf lists the latest first.
func blocksOf(s spec.Spec, all []ledger.Block) []Block {
	blocks := []Block{}
	for _, b := range slices.Backward(all) {
		if b.Request+b.Secrets != "" || b.Reason == sandbox.BlockedCertificate || b.Reason == sandbox.BlockedForm {
			blocks = append(blocks, requestBlock(s, b)...)
			continue
		}
		// Parsed again, so that nothing but a host can end up in a command.
		wanted, err := profiles.Merge(profiles.Layer{Set: map[string][]string{"net": {b.Net}}})
		if err != nil || s.Bars("net", b.Net) {
			blocks = append(blocks, Block{Block: b})
		} else if grant := wanted.Net[0]; !slices.ContainsFunc(s.Settings.Net, func(g profiles.HostGrant) bool { return g.Covers(grant) }) {
			blocks = append(blocks, Block{b, "stockade grant " + s.Settings.Name + " --net " + CommandLine(grant.String())})
		}
	}
	return blocks
}

// requestBlock returns a refusal at a host with a secret or a rule, unless the settings have changed since.
func requestBlock(s spec.Spec, b ledger.Block) []Block {
	atHost := func(host profiles.HostGrant) bool { return host.String() == b.Host }
	ruled := slices.ContainsFunc(s.Settings.AllowRequest, func(r profiles.RequestRule) bool {
		return atHost(r.Host) || atHost(profiles.HostGrant{Host: r.Host.Host, Port: 80}) || r.Host.Host == b.Host
	})
	hasSecret := slices.ContainsFunc(s.Settings.Secrets, func(g profiles.SecretGrant) bool { return slices.ContainsFunc(g.Hosts, atHost) })
	wanted, err := profiles.ParseRequestRule(b.Rule) // again, so that nothing but a rule can end up in a command
	allowed := slices.ContainsFunc(s.Settings.AllowRequest, func(r profiles.RequestRule) bool { return r.Allows(wanted.Method, wanted.Host, wanted.Path) })
	switch {
	case !hasSecret && !ruled, !hasSecret && b.Request == "" && b.Secrets != "" && b.Reason != sandbox.BlockedCertificate, err == nil && (allowed || !ruled):
		return nil
	case err != nil || s.Bars("allow-request", b.Rule):
		return []Block{{Block: b}}
	}
	return []Block{{b, "stockade grant " + s.Settings.Name + " --allow-request " + CommandLine(wanted.String())}}
}

// A PathNote is a place where the sandbox kept a server's work from the user's
// files, and still would. Its Reason is one of the sandbox's Path constants.
type PathNote struct {
	ledger.PathNote
	// Grant is the least command that would cure it, if one would. Where that is
	// for reading, GrantWrite is the one for a server that has to write there too.
	Grant      string `json:"grant,omitempty"`
	GrantWrite string `json:"grant_write,omitempty"`
}

// pathsOf lists the latest first.
func (s *Store) pathsOf(next next) []PathNote {
	home, l := files.Real(s.account.Home), next.spec
	covers := func(grants []string, path string) bool {
		return slices.ContainsFunc(grants, func(grant string) bool {
			real := files.Real(grant)
			leftOut := strings.HasPrefix(path, home+"/.") && files.Within(home, real) // a grant of HOME shows no dot entry
			return files.Within(path, real) && !leftOut
		})
	}
	notes := []PathNote{}
	for _, n := range slices.Backward(next.entry.Paths) {
		foundAtEachStart := n.Reason == sandbox.PathMoved || n.Reason == sandbox.PathNoWorkTree
		granted := n.Needs != "" && (covers(l.Write, n.Needs) || !n.Write && covers(l.Read, n.Needs))
		if granted || foundAtEachStart && n.Last.Before(next.last.Time) {
			continue
		}
		command := func(access string) string {
			if n.Needs == "" || l.Bars("read", n.Needs) || l.Bars(access, n.Needs) {
				return ""
			}
			return "stockade grant " + l.Settings.Name + " --" + access + " " + CommandLine(n.Needs)
		}
		if n.Write {
			notes = append(notes, PathNote{PathNote: n, Grant: command("write")})
		} else {
			notes = append(notes, PathNote{n, command("read"), command("write")})
		}
	}
	return notes
}

// IgnorePath records that a person will not grant a path.
func (s *Store) IgnorePath(name string, n PathNote) error {
	if err := s.ledger.IgnorePath(name, n.PathNote); err != nil {
		return err
	}
	return s.record(name, audit.Record{Event: audit.Dismissed, Reason: "person", Subject: "path " + n.Path})
}

// An Alert is a file that appeared while a server could write there, and that
// will run outside the sandbox.
type Alert = ledger.Alert

// alertsOf leaves out the files that have been removed since.
func alertsOf(entry ledger.Entry) []Alert {
	return slices.DeleteFunc(append([]Alert{}, entry.Alerts...), removed)
}

func removed(a Alert) bool { return errors.Is(files.Present(a.Path), fs.ErrNotExist) }

// Ignore records that a person will not grant a blocked host.
func (s *Store) Ignore(name string, b Block) error {
	if err := s.ledger.Ignore(name, b.Block); err != nil {
		return err
	}
	return s.record(name, audit.Record{Event: audit.Dismissed, Reason: "person", Subject: "host " + subjectOfBlock(b.Block)})
}

// Acknowledge records that a person has looked into an alert.
func (s *Store) Acknowledge(name string, a Alert) error {
	if err := s.ledger.Acknowledge(name, a.Path); err != nil {
		return err
	}
	return s.record(name, audit.Record{Event: audit.Dismissed, Reason: "person", Subject: "alert " + a.Path})
}
