package supervisor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"stockade/internal/files"
	"stockade/interpose"
	"stockade/supervisor/internal/attest"
)

// A Signature is the check of one signature. docs/signing.md has the statuses.
type Signature struct {
	File   string        `json:"file"`
	Status attest.Status `json:"status"`
	Detail string        `json:"detail,omitempty"`
	Key    string        `json:"key,omitempty"` // its file

	Manifest *Manifest          `json:"manifest,omitempty"`
	Tool     string             `json:"tool,omitempty"`
	Covers   interpose.Coverage `json:"covers,omitempty"`
}

// OK reports whether the signature is valid.
func (v Signature) OK() bool { return v.Status == attest.Valid }

// Verify checks files of manifests or tools, or with none the installed
// manifests, against the keys in keyFiles or the installed ones.
func (s *Store) Verify(paths, keyFiles []string) ([]Signature, error) {
	installed, err := s.keyring(keyFiles)
	if err != nil {
		return nil, err
	}
	all := []Signature{}
	if len(paths) == 0 {
		for _, m := range installed.Manifests {
			all = append(all, verifyManifest(installed.Keys, m))
		}
	}
	for _, file := range paths {
		text, err := files.ReadText(file, attest.MaxFile)
		if err != nil {
			return nil, err
		}
		all = append(all, verifyFile(installed.Keys, file, text)...)
	}
	return all, nil
}

func verifyFile(ring attest.Keyring, file string, text []byte) (all []Signature) {
	var kind struct {
		Tree string `json:"tree"`
	}
	tools, notTools := attest.Tools(text)
	if err := json.Unmarshal(text, &kind); notTools != nil || err == nil && kind.Tree != "" {
		m, err := attest.ParseManifest(text)
		return []Signature{verifyManifest(ring, attest.Filed{Manifest: m, File: file, Err: err})}
	}
	for _, tool := range tools {
		status, key, covers := ring.CheckTool(tool)
		all = append(all, Signature{File: file, Status: status, Key: key.File, Tool: attest.ToolName(tool), Covers: covers})
	}
	return all
}

func verifyManifest(ring attest.Keyring, m attest.Filed) Signature {
	if m.Err != nil {
		return Signature{File: m.File, Status: attest.Malformed, Detail: m.Err.Error()}
	}
	status, key := ring.Check(m.Manifest, time.Now())
	return Signature{File: m.File, Status: status, Key: key.File, Manifest: &m.Manifest}
}

// keyring is the keys in files or, with none, the installed ones. What is
// revoked on this machine is revoked either way.
func (s *Store) keyring(files []string) (attest.Store, error) {
	found := s.signatures()
	if found.err != nil || len(files) == 0 {
		return found.all, found.err
	}
	found.all.Keys = slices.DeleteFunc(found.all.Keys, func(k attest.Key) bool { return !k.Revoked })
	for _, file := range files {
		keys, err := attest.ReadKeys(file)
		if err != nil {
			return attest.Store{}, err
		}
		found.all.Keys = append(found.all.Keys, keys...)
	}
	return found.all, nil
}

// expiryWarning is how long before a manifest expires doctor says so.
const expiryWarning = 14 * 24 * time.Hour

// checkSignatures is doctor's look at the keys and manifests.
func (s *Store) checkSignatures() Check {
	found := s.signatures()
	if found.err != nil {
		return Check{"signatures", Broken, found.err.Error(), "key_unreadable", "Correct or remove the file: no server starts until then."}
	}
	var faults, ending []string
	signed := map[string]bool{} // by program
	for i, m := range found.all.Manifests {
		v := verifyManifest(found.all.Keys, m)
		// Of the user's own, one that is merely ignored takes no tool away.
		if theirs := i < len(found.theirs.Manifests); theirs || v.Status != attest.UnknownKey && v.Status != attest.Malformed {
			signed[m.Program] = signed[m.Program] || v.OK()
		}
		if !v.OK() {
			faults = append(faults, m.File+": "+string(v.Status))
		} else if time.Until(m.Expires) < expiryWarning {
			ending = append(ending, m.File+" expires on "+m.Expires.Format(time.DateOnly))
		}
	}
	const fix = "Have its signer renew or remove it. To see every manifest:\n  stockade verify"
	switch {
	case slices.Contains(slices.Collect(maps.Values(signed)), false):
		return Check{"signatures", Broken, strings.Join(faults, "; "), "manifest_invalid", fix}
	case faults != nil:
		return Check{"signatures", Weaker, strings.Join(faults, "; "), "manifest_invalid", fix}
	case ending != nil:
		return Check{"signatures", Weaker, strings.Join(ending, "; "), "manifest_expiring", fix}
	}
	return Check{Name: "signatures", Status: Healthy, Detail: fmt.Sprintf("keys: %d, manifests: %d", len(found.all.Keys), len(found.all.Manifests))}
}
