package attest

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"stockade/interpose"
	"stockade/supervisor/internal/fetch/trees"
)

const (
	// Only a manifest that carries a lock has the second version, which the first release cannot read.
	version, versionWithLock = 1, 2
	// manifestContext keeps a manifest's signature from being taken for any other.
	manifestContext = "stockade manifest v1\n"
	// MaxFile bounds a manifest, or a file of tools.
	MaxFile = 16 << 20
)

// A Manifest says that a program with these files may offer these descriptors.
type Manifest struct {
	Version        int             `json:"version"`
	Program        string          `json:"program"`
	ProgramVersion string          `json:"program_version,omitempty"` // for people: Tree settles it
	Tree           string          `json:"tree"`
	Lock           *trees.Lockfile `json:"lock,omitzero"`
	Descriptors    []interpose.Pin `json:"descriptors"`
	Issued         time.Time       `json:"issued"`
	Expires        time.Time       `json:"expires"`
	KeyID          string          `json:"key_id"`
	Signature      string          `json:"signature,omitempty"`

	text []byte // the signature is over this, and not over the fields
}

// Sign returns the manifest's file.
func (m *Manifest) Sign(s Signer, issued, expires time.Time) ([]byte, error) {
	m.Version, m.KeyID, m.Signature = version, s.ID(), ""
	if m.Lock != nil {
		m.Version = versionWithLock
	}
	m.Issued, m.Expires = issued.UTC().Truncate(time.Second), expires.UTC().Truncate(time.Second)
	text, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	signed, err := signedBytes(text)
	if err != nil {
		return nil, err
	}
	m.Signature = s.sign(signed)
	m.text, err = json.Marshal(m, jsontext.WithIndent("  "))
	return append(m.text, '\n'), err
}

func signedBytes(manifest []byte) ([]byte, error) {
	var members object
	if err := json.Unmarshal(manifest, &members); err != nil {
		return nil, err
	}
	delete(members, "signature")
	canonical, err := members.canonical()
	return append([]byte(manifestContext), canonical...), err
}

// ParseManifest refuses members that it does not know: one may be a condition.
func ParseManifest(text []byte) (m Manifest, err error) {
	err = json.Unmarshal(text, &m, json.RejectUnknownMembers(true))
	if err != nil {
		var head struct {
			Version int `json:"version"`
		}
		_ = json.Unmarshal(text, &head) // a later version may have other members
		m.Version = head.Version
	}
	switch {
	case m.Version > versionWithLock, m.Version == versionWithLock && errors.Is(err, json.ErrUnknownName):
		return m, errors.New("it is for a newer stockade: upgrade this one")
	case err != nil:
		return m, fmt.Errorf("it is not a manifest: %w", err)
	case (m.Version == versionWithLock) != (m.Lock != nil):
		return m, errors.New("it is not a manifest: one has a lock if, and only if, its version is 2")
	case m.Version < version || m.Program == "" || m.Tree == "" || m.Expires.IsZero() || m.KeyID == "" || m.Signature == "":
		return m, errors.New("it is not a manifest: one has version, program, tree, expires, key_id and signature")
	}
	m.text = text
	return m, nil
}

// Check verifies a manifest as of now.
func (ring Keyring) Check(m Manifest, now time.Time) (Status, Key) {
	signed, err := signedBytes(m.text)
	if err != nil {
		return Malformed, Key{}
	}
	status, key := ring.check(m.KeyID, signed, m.Signature)
	if status == Valid && !now.Before(m.Expires) {
		status = Expired
	}
	return status, key
}

// An object is JSON whose members are kept as they are spelled.
type object map[string]jsontext.Value

// canonical returns the RFC 8785 form.
func (o object) canonical() (jsontext.Value, error) {
	text, err := json.Marshal(o)
	value := jsontext.Value(text)
	if err == nil {
		err = value.Canonicalize()
	}
	return value, err
}
