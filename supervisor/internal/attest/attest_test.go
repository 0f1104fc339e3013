package attest

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"stockade/interpose"
	"stockade/supervisor/internal/fetch/trees"
)

// vectors are the manual's, which are also the fixture of version 1.
type vectors struct {
	ring            Keyring
	signer          Signer
	tools, manifest string
}

func published(t testing.TB) vectors {
	t.Helper()
	page, err := os.ReadFile("../../../docs/signing.md")
	must(t, err)
	blocks := regexp.MustCompile("(?s)```(?:pem|json)\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	ring, err := ReadKeys(write(t, "vector.pub", blocks[0][1]))
	must(t, err)
	seed := make([]byte, ed25519.SeedSize)
	for i := range seed {
		seed[i] = byte(i)
	}
	return vectors{ring, Signer{ed25519.NewKeyFromSeed(seed)}, blocks[1][1], blocks[2][1]}
}

func write(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheManifestVector(t *testing.T) {
	v := published(t)
	m, err := ParseManifest([]byte(v.manifest))
	must(t, err)
	for now, want := range map[time.Time]Status{m.Expires.Add(-time.Second): Valid, m.Expires: Expired} {
		if got, _ := v.ring.Check(m, now); got != want {
			t.Errorf("at %v it is %s, want %s", now, got, want)
		}
	}
	again := m
	if _, err := again.Sign(v.signer, m.Issued, m.Expires); err != nil || again.Signature != m.Signature {
		t.Errorf("we sign it as %s, %v", again.Signature, err)
	}
	server := write(t, "server", "#!/bin/sh\n")
	if tree, err := trees.DigestOf(filepath.Dir(server), []string{server}); err != nil || tree != m.Tree {
		t.Errorf("the tree digest is %s, %v", tree, err)
	}
}

func TestNoEditOfAManifestPasses(t *testing.T) {
	v := published(t)
	for _, edit := range []struct{ old, new, want string }{
		{"file:server", "file:other", "bad"},
		{"870a", "870b", "bad"},
		{"6c9f", "6c9e", "bad"},
		{`"tool"`, `"prompt"`, "bad"},
		{"2027-04", "2028-04", "bad"},
		{"8qyE", "8qy!", "bad"},
		{`"tree"`, `"program_version": "2", "tree"`, "bad"},
		{"a050", "a051", "unknown_key"},
		{`"tree"`, `"expires": "2030-01-01T00:00:00Z", "tree"`, "duplicate"},
		{`"tree"`, `"Expires": "2030-01-01T00:00:00Z", "tree"`, "unknown"},
		{`"expires": "2027-04-01T00:00:00Z",`, "", "not a manifest"},
		{`"version": 1`, `"version": 2, "novelty": 1`, "newer stockade"},
	} {
		m, err := ParseManifest([]byte(strings.Replace(v.manifest, edit.old, edit.new, 1)))
		got, _ := v.ring.Check(m, m.Issued)
		if err != nil {
			got = Status(err.Error())
		}
		if !strings.Contains(string(got), edit.want) {
			t.Errorf("%v: %s", edit, got)
		}
	}
}

func TestTheToolVectors(t *testing.T) {
	v := published(t)
	tools, err := Tools([]byte(v.tools))
	must(t, err)
	whole, core := string(tools[0]), string(tools[1])
	for tool, want := range map[string]string{
		whole: "valid descriptor",
		core:  "valid core",

		strings.Replace(whole, v.ring[0].ID, "vector", 1):                    "valid descriptor",
		strings.Replace(core, `"title"`, `"annotations"`, 1):                 "valid core",
		strings.Replace(whole, `"title"`, `"annotations"`, 1):                "bad ",
		strings.Replace(core, "two", "three", 1):                             "bad ",
		strings.Replace(core, `"object"`, `"object", "title": "x"`, 1):       "bad ",
		strings.Replace(whole, "Ed25519", "none", 1):                         "bad ",
		strings.Replace(whole, `"algorithm"`, `"note": "x", "algorithm"`, 1): "bad ",
		strings.Replace(whole, `"signature": "X`, `"signature": "Y`, 1):      "bad ",
		strings.Replace(whole, "a050", "a051", 1):                            "unknown_key ",
		`{"name": "add", "_attestation": null}`:                              "unsigned ",
		`{"name": "add", "_attestation": "by another scheme"}`:               "unsigned ",
	} {
		if status, _, covers := v.ring.CheckTool([]byte(tool)); string(status)+" "+string(covers) != want {
			t.Errorf("%s is %s %s, want %s", tool, status, covers, want)
		}
	}
	for _, file := range []string{core, "[" + core + "]", `{"tools": [` + core + `], "ttlMs": 5}`} {
		signed, err := v.signer.SignTools([]byte(file))
		if err != nil || signed[0] != file[0] || !bytes.Contains(signed, []byte("X5rBtQ1Y")) || bytes.Contains(signed, []byte("ttlMs")) != strings.Contains(file, "ttlMs") {
			t.Errorf("%s is signed as %s, %v", file, signed, err)
		}
	}
}

func TestTrustLapsesAndGoesByTheTree(t *testing.T) {
	v := published(t)
	m := ReadManifest(write(t, "m.json", v.manifest))
	store, tool := Store{v.ring, []Filed{m}}, interpose.Descriptor{Pin: m.Descriptors[0]}
	trust := store.About(m.Program, m.Tree, m.Issued)
	if trust.Vouch(tool).Covers != interpose.CoversListed || trust.Lapsed(m.Issued) || !trust.Lapsed(m.Expires) {
		t.Errorf("%+v", trust)
	}
	for _, other := range []*Trust{store.About("file:other", m.Tree, m.Issued), store.About(m.Program, "", m.Issued)} {
		if other.Signed || other.Vouch(tool) != (interpose.Voucher{}) {
			t.Errorf("another program is trusted: %+v", other)
		}
	}
}

func TestADamagedKeyAmongOthersIsNotSkipped(t *testing.T) {
	_, public, _, err := Generate()
	must(t, err)
	good := string(public)
	if keys, err := ReadKeys(write(t, "two", "\ufeff"+strings.ReplaceAll(good+"a comment\n"+good, "\n", "\r\n"))); err != nil || len(keys) != 2 {
		t.Errorf("%v, %v", keys, err)
	}
	if _, err := ReadKeys(write(t, "two", good+strings.Replace(good, "MC", "!", 1))); err == nil {
		t.Error("a revocation could be lost unnoticed")
	}
}

func TestNeitherKindOfSignaturePassesForTheOther(t *testing.T) {
	v := published(t)
	m, err := ParseManifest([]byte(v.manifest))
	must(t, err)
	signed, err := signedBytes([]byte(v.manifest))
	must(t, err)
	tool := fmt.Sprintf(`{"name":"add","_attestation":{"key_id":%q,"algorithm":"Ed25519","digest":%q,"signature":%q}}`, m.KeyID, signed, m.Signature)
	if status, _, _ := v.ring.CheckTool([]byte(tool)); status != Bad {
		t.Errorf("a manifest's signature makes a tool %s", status)
	}
	bare := bytes.TrimPrefix(signed, []byte(manifestContext))
	for _, other := range [][]byte{bare, []byte(digestOf(bare)), []byte(digestOf(signed))} {
		m.Signature = v.signer.sign(other)
		if status, _ := v.ring.Check(m, m.Issued); status != Bad {
			t.Errorf("a signature of %s makes a manifest %s", other, status)
		}
	}
}

func TestARevocationGoesByTheKeyAndNotByItsName(t *testing.T) {
	v := published(t)
	tools, err := Tools([]byte(v.tools))
	must(t, err)
	byName := bytes.Replace(tools[0], []byte(v.ring[0].ID), []byte("vector"), 1)
	renamed, namesake := v.ring[0], Signer{ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}.Public()
	renamed.Name, renamed.Revoked = "leaked", true
	namesake.Name, namesake.Revoked = "vector", true
	for want, revoked := range map[Status]Key{Revoked: renamed, Valid: namesake} {
		for _, ring := range []Keyring{{revoked, v.ring[0]}, {v.ring[0], revoked}} {
			if got, _, _ := ring.CheckTool(byName); got != want {
				t.Errorf("with %s revoked it is %s, want %s", revoked.Name, got, want)
			}
		}
	}
}

func FuzzManifest(f *testing.F) {
	v := published(f)
	f.Add(v.manifest)
	f.Add(strings.Replace(v.manifest, `"tree"`, `"tr\u0065e"`, 1))
	honest, err := ParseManifest([]byte(v.manifest))
	must(f, err)
	f.Fuzz(func(t *testing.T, text string) {
		m, err := ParseManifest([]byte(text))
		if status, _ := v.ring.Check(m, honest.Issued); err != nil || status != Valid {
			return
		}
		if m.text, m.Signature = honest.text, honest.Signature; !reflect.DeepEqual(m, honest) {
			t.Errorf("the key never signed %+v", m)
		}
	})
}

func TestAManifestAndAnAttestationTogether(t *testing.T) {
	v := published(t)
	tools, err := Tools([]byte(v.tools))
	must(t, err)
	pin, now := interpose.Pin{Kind: interpose.KindTool, Name: "add"}, time.Now()
	store := Store{Keys: v.ring}
	for _, life := range []time.Duration{2 * time.Hour, time.Hour, 3 * time.Hour} {
		m := Manifest{Program: "listed", Tree: "tree", Descriptors: []interpose.Pin{pin}}
		_, err := m.Sign(v.signer, now, now.Add(life))
		must(t, err)
		store.Manifests = append(store.Manifests, Filed{Manifest: m})
	}
	honest, forged := interpose.Descriptor{Pin: pin, Body: []byte(tools[0])}, interpose.Descriptor{Pin: pin, Body: bytes.Replace(tools[0], []byte("two"), []byte("ten"), 1)}
	listed, other := store.About("listed", "tree", now), store.About("other", "tree", now)
	if listed.Vouch(honest).Covers != interpose.CoversListed || listed.Vouch(forged).Fault != "signature_bad" || !listed.Lapsed(now.Add(time.Hour)) {
		t.Errorf("a manifest hides a bad attestation, or the first expiry: %+v", listed)
	}
	attested := other.Vouch(honest).Covers
	if other.ManifestsOnly = true; attested != interpose.CoversWhole || other.Vouch(honest).Covers != "" {
		t.Error("an attestation never counts, or counts where only manifests may")
	}
}

func TestLoad(t *testing.T) {
	_, public, _, err := Generate()
	must(t, err)
	root := Root{Dir: t.TempDir()}
	must(t, os.CopyFS(root.Dir, fstest.MapFS{
		"keys/A.PUB": {Data: public}, "keys/revoked/b": {Data: public}, "keys/README": {}, "keys/revoked/c.dpkg-new": {}, "manifests/cut.json": {},
	}))
	if s, err := Load(root); err != nil || len(s.Keys) != 2 || !s.Keys[1].Revoked || len(s.Manifests) != 1 || s.Manifests[0].Err == nil {
		t.Errorf("%+v, %v", s, err)
	}
	for _, refused := range []string{"keys", "A.PUB", "revoked", "b", "manifests", "cut.json"} {
		root.Vet = func(path string) error {
			if filepath.Base(path) == refused {
				return os.ErrPermission
			}
			return nil
		}
		if s, err := Load(root); err == nil || s.Keys != nil {
			t.Errorf("%s is not vetted", refused)
		}
	}
}
