package attest

import (
	"crypto/ed25519"
	"encoding/base64"
	"slices"
)

// A Keyring is the keys that are trusted, and those that are revoked.
type Keyring []Key

// A Status is what a check of a signature found.
type Status string

// The outcomes of a check.
const (
	Valid      Status = "valid"
	Bad        Status = "bad" // a known key did not sign these bytes
	Expired    Status = "expired"
	Revoked    Status = "revoked"
	UnknownKey Status = "unknown_key"
	Unsigned   Status = "unsigned"
	Malformed  Status = "malformed"
)

// check returns the key that id stands for, and whether it signed the message.
// A revocation goes by the key itself, so no copy under another name escapes it.
func (ring Keyring) check(id string, message []byte, signature string) (Status, Key) {
	status, named := UnknownKey, Key{}
	decoded, err := base64.StdEncoding.DecodeString(signature)
	for _, key := range ring {
		if id != key.ID && id != key.Name {
			continue
		}
		if status, named = Bad, key; err != nil || !ed25519.Verify(key.public, message, decoded) {
			continue // a successor may have taken the name
		}
		if i := slices.IndexFunc(ring, func(k Key) bool { return k.Revoked && k.ID == key.ID }); i >= 0 {
			return Revoked, ring[i]
		}
		return Valid, key
	}
	return status, named
}
