package sandbox

import (
	"bytes"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/sandbox/internal/intercept"
	"stockade/sandbox/internal/layout"
)

// The variables by which clients are told whom to trust. The first add to a
// client's own authorities, and the others replace them.
var (
	addingVariables    = []string{"NODE_EXTRA_CA_CERTS", "DENO_CERT"}
	replacingVariables = []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"}
)

// Where Debian, Fedora, openSUSE and Alpine keep the machine's authorities.
var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

const maxBundle = 8 << 20

// withTrust points clients to the files of [addTrust].
func withTrust(env []string) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(addingVariables, name) || slices.Contains(replacingVariables, name)
	})
	for _, name := range addingVariables {
		env = append(env, name+"="+layout.TrustPath+"/extra.pem")
	}
	for _, name := range replacingVariables {
		env = append(env, name+"="+layout.TrustPath+"/bundle.pem")
	}
	return env
}

// trusted is what a program would have trusted without the proxy, as PEM.
type trusted struct{ system, named []byte }

// trustedBy looks where the program would: in its image, if it has one. One with
// no authorities of its own gets the machine's. Those that its variables name on the machine count too.
func trustedBy(plan *Plan, namedOnMachine []byte) trusted {
	t := trusted{named: namedOnMachine}
	if image := plan.Image; image != nil {
		inside := func(path string) []byte { return certificatesIn(image.read(path, maxBundle)) }
		t.system, t.named = systemBundle(inside), slices.Concat(t.named, namedCertificates(image.under(plan.Env), inside))
	}
	if len(t.system) == 0 {
		t.system = systemBundle(readOnMachine)
	}
	return t
}

// addTrust shows the proxy's authority, with all that the program trusted before, in files made in dir.
func addTrust(proxy *intercept.Proxy, before trusted, dir string, inside *layout.Layout) error {
	if proxy == nil {
		return nil
	}
	dir = filepath.Join(dir, "trust")
	return errors.Join(os.Mkdir(dir, 0o755),
		os.WriteFile(dir+"/extra.pem", slices.Concat(proxy.Authority, before.named), 0o644),
		os.WriteFile(dir+"/bundle.pem", slices.Concat(proxy.Authority, before.named, before.system), 0o644),
		inside.Add(layout.TrustPath, dir))
}

func readOnMachine(path string) []byte {
	text, _ := files.ReadRegular(os.OpenFile, path, maxBundle) // clients pass over a missing one too
	return text
}

func systemBundle(read func(path string) []byte) []byte {
	for _, path := range systemBundles {
		if bundle := read(path); len(bundle) > 0 {
			return bundle
		}
	}
	return nil
}

// namedCertificates returns those in the files that env names. On the machine they
// decide who gets a secret, so only those variables count that no env file can set.
func namedCertificates(env []string, read func(path string) []byte) (certificates []byte) {
	var paths []string
	for _, name := range append(profiles.CertificateVariables(), "DENO_CERT", "AWS_CA_BUNDLE") {
		paths = append(paths, lookupEnv(env, name))
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if path != "" && !slices.Contains(systemBundles, path) {
			certificates = append(certificates, certificatesIn(read(path))...)
		}
	}
	return certificates
}

// certificatesIn takes nothing else of a file, such as a key.
func certificatesIn(text []byte) []byte {
	var certificates bytes.Buffer
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			_ = pem.Encode(&certificates, block) // a buffer takes all
		}
	}
	return certificates.Bytes()
}
