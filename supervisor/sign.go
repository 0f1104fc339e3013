package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor/internal/attest"
	"stockade/supervisor/internal/fetch"
	"stockade/supervisor/internal/fetch/trees"
)

// A Manifest says that a program with certain files may offer certain descriptors.
type Manifest = attest.Manifest

// A Signer is a private key.
type Signer = attest.Signer

// ReadSigner reads a private key in PEM.
func ReadSigner(path string) (Signer, error) { return attest.ReadSigner(path) }

// GenerateKey returns a new pair in PEM, and its id.
func GenerateKey() (private, public []byte, id string, err error) { return attest.Generate() }

// A Draft is a manifest that is not signed yet, with what it stands for.
type Draft struct {
	Program string            `json:"program"`
	Version string            `json:"program_version,omitempty"`
	Tree    string            `json:"tree"`
	Offers  []interpose.Offer `json:"offers"`
	// Lock is nil if the tree has none. A manifest carries it only on request.
	Lock *trees.Lockfile `json:"-"`
}

// Manifest returns the draft as a manifest to sign.
func (d Draft) Manifest() Manifest {
	m := Manifest{Program: d.Program, ProgramVersion: d.Version, Tree: d.Tree}
	for _, o := range d.Offers {
		m.Descriptors = append(m.Descriptors, o.Pin)
	}
	return m
}

// Draft starts a server as a first use would, in every era, and lists all that
// it offers. It pins nothing, and hides the signer's key file from the server.
func (s *Store) Draft(ctx context.Context, opts Options, keyFile string) (Draft, error) {
	l := s.newLaunch(opts, false)
	defer l.close()
	obtain := func(ctx context.Context) error {
		l.tellOfLock()
		return l.obtain(ctx)
	}
	if err := l.prepareWith(ctx, obtain); err != nil { // a manifest is about the files, even of a bridge
		return Draft{}, err
	}
	if err := l.target.Measure(s.packages()); err != nil {
		return Draft{}, err
	}
	if l.target.Facts.Digest == "" {
		return Draft{}, errors.New("this command has no tree digest: start the server as a package, an executable, or an interpreter and a script, with no shell, env, -m or loader in between")
	}
	scratch, err := os.MkdirTemp(s.account.State, "draft-")
	if err != nil {
		return Draft{}, err
	}
	defer os.RemoveAll(scratch)
	l.plan.PrivateHome = "" // what an earlier start left there must not shape the list
	if info, err := os.Stat(keyFile); err == nil && info.Mode().IsRegular() && l.remote == nil {
		path, _ := filepath.Abs(keyFile) // the working folder exists
		path = files.Real(path)
		if own, _ := l.target.Program.Files(); files.WithinAny(path, own) {
			return Draft{}, fmt.Errorf("%s lies among the server's own files: keep the key elsewhere", keyFile)
		}
		l.plan.Own = append(l.plan.Own, path)
	}
	offered, err := l.listAll(ctx, scratch)
	if err != nil {
		return Draft{}, err
	}
	d := Draft{Program: l.target.SignedName(), Version: l.target.Facts.Version, Tree: l.target.Facts.Digest, Offers: []interpose.Offer{}}
	if l.target.Tree != nil && l.target.Line.Source == "" {
		d.Lock = l.target.Tree.Lockfile()
	}
	for _, descriptor := range slices.SortedFunc(slices.Values(slices.Concat(offered.clean, offered.flagged)), byKindAndName) {
		d.Offers = append(d.Offers, interpose.Offer{Descriptor: descriptor, Findings: descriptor.Findings()})
	}
	return d, nil
}

// tellOfLock warns a signer who expects the newest tree: after an incident, the locked one may be the bad one.
func (l *launch) tellOfLock() {
	if l.spec.Settings.Backend == profiles.BackendNone || !l.target.Fetchable() {
		return
	}
	line := l.wanted()
	if locked, err := l.store.packages().Locked(l.name, line.Key()); err == nil { // obtain reports one that cannot be read
		l.store.stderr.Say(fmt.Sprintf("%s: already locked to %s, fetched %s; to sign a newer tree, first move the lock with `stockade update`",
			l.name, fetch.Describe(line, locked), locked.Fetched.UTC().Format("2006-01-02 15:04 MST")))
	}
}

func byKindAndName(a, b interpose.Descriptor) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Digest, b.Digest))
}

// Renewable returns a manifest to sign anew, if the signer or a key of the
// keyring made it. It may have expired.
func (s *Store) Renewable(file string, signer Signer, keyFiles []string) (Manifest, error) {
	ring, err := s.keyring(keyFiles)
	if err != nil {
		return Manifest{}, err
	}
	m := attest.ReadManifest(file)
	switch v := verifyManifest(append(ring.Keys, signer.Public()), m); v.Status {
	case attest.Valid, attest.Expired:
		return m.Manifest, nil
	case attest.UnknownKey:
		return Manifest{}, fmt.Errorf("%s is signed by another key: give its public half with --trust", file)
	default:
		return Manifest{}, fmt.Errorf("%s is %s, so nothing in it can be relied on: sign the server itself", file, strings.TrimSuffix(string(v.Status)+": "+v.Detail, ": "))
	}
}

// SignTools returns a file of tools with an _attestation in each.
func SignTools(file string, signer Signer) ([]byte, error) {
	text, err := files.ReadText(file, attest.MaxFile)
	if err != nil {
		return nil, err
	}
	if text, err = signer.SignTools(text); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return text, nil
}
