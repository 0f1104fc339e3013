// Package attest makes and checks Ed25519 signatures: on a detached [Manifest]
// of a program, and in a tool's own _attestation. docs/signing.md defines the
// signed bytes.
//
// [Load] the keys and manifests of a machine, and ask [Store.About] a program.
package attest

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
)

const maxKeyFile = 1 << 20

// A Key is a public key, and the file that it came from.
type Key struct {
	ID      string
	Name    string // the file's, without its extension
	File    string
	Revoked bool

	public ed25519.PublicKey
}

// A Signer is a private key.
type Signer struct{ private ed25519.PrivateKey }

// ID is the digest of the public key in DER.
func (s Signer) ID() string { return s.Public().ID }

// Public returns the key that checks its signatures.
func (s Signer) Public() Key {
	public := s.private.Public().(ed25519.PublicKey)
	return Key{ID: keyID(public), public: public}
}

func (s Signer) sign(message []byte) string {
	return base64.StdEncoding.EncodeToString(ed25519.Sign(s.private, message))
}

func keyID(public ed25519.PublicKey) string {
	der, _ := x509.MarshalPKIXPublicKey(public) // fails only for other types
	return digestOf(der)
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// Generate returns a new pair as openssl writes one: PKCS #8 and SubjectPublicKeyInfo, in PEM.
func Generate() (private, public []byte, id string, err error) {
	publicKey, privateKey, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, "", err
	}
	private, _ = x509.MarshalPKCS8PrivateKey(privateKey) // as in keyID
	public, _ = x509.MarshalPKIXPublicKey(publicKey)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
		pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}), keyID(publicKey), nil
}

// readBlocks fails if any block is damaged, which pem.Decode would skip.
func readBlocks(path string) (blocks []*pem.Block, err error) {
	text, err := files.ReadText(path, maxKeyFile)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if len(blocks) == 0 || len(blocks) != strings.Count(string(text), "-----BEGIN") {
		return nil, fmt.Errorf("%s is not a key in PEM, as `stockade keygen` or `openssl genpkey -algorithm ed25519` makes one", path)
	}
	return blocks, nil
}

// ReadSigner reads a private key. The path may be a pipe's.
func ReadSigner(path string) (Signer, error) {
	blocks, err := readBlocks(path)
	if err != nil {
		return Signer{}, err
	}
	switch blocks[0].Type {
	case "PUBLIC KEY":
		return Signer{}, fmt.Errorf("%s is a public key: signing takes the private one", path)
	case "ENCRYPTED PRIVATE KEY":
		return Signer{}, fmt.Errorf("%s is encrypted: let openssl ask for the passphrase, as in --key <(openssl pkey -in %[1]s)", path)
	}
	key, _ := x509.ParsePKCS8PrivateKey(blocks[0].Bytes) // whatever is wrong, the advice is the same
	private, ok := key.(ed25519.PrivateKey)
	if !ok {
		return Signer{}, fmt.Errorf("%s is not an Ed25519 key in PKCS #8: make one with `stockade keygen`", path)
	}
	return Signer{private}, nil
}

// ReadKeys reads the public keys in a file.
func ReadKeys(path string) (keys Keyring, err error) {
	blocks, err := readBlocks(path)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		if strings.Contains(block.Type, "PRIVATE") {
			return nil, fmt.Errorf("%s is a private key, which only signers may have: `openssl pkey -pubout` gives its public half", path)
		}
		key, _ := x509.ParsePKIXPublicKey(block.Bytes) // as above
		public, ok := key.(ed25519.PublicKey)
		if !ok {
			return nil, fmt.Errorf("%s is not an Ed25519 public key", path)
		}
		name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		keys = append(keys, Key{ID: keyID(public), Name: name, File: path, public: public})
	}
	return keys, nil
}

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
