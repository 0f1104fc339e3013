package intercept

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"time"

	"stockade/profiles"
)

// certify makes an authority that can vouch for these names alone, and has it
// sign one certificate for them. The authority's key does not outlive the call.
func certify(names []string) (authority []byte, leaf tls.Certificate, err error) {
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, leaf, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, leaf, err
	}
	from, until := time.Now().AddDate(0, 0, -1), time.Now().AddDate(1, 0, 0)
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "stockade sandbox authority"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
		PermittedDNSDomainsCritical: true, PermittedDNSDomains: names,
	}
	site := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"stockade"}}, NotBefore: from, NotAfter: until, DNSNames: names,
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if slices.Contains(names, profiles.Localhost) {
		site.IPAddresses = []net.IP{{127, 0, 0, 1}, net.IPv6loopback}
		root.PermittedIPRanges = ranges("127.0.0.1/32", "::1/128")
	} else {
		root.ExcludedIPRanges = ranges("0.0.0.0/0", "::/0")
	}
	der, err := x509.CreateCertificate(rand.Reader, root, root, signer.Public(), signer)
	if err != nil {
		return nil, leaf, err
	}
	// Parsed, it has the key identifier without which Python 3.13 refuses the leaf.
	if root, err = x509.ParseCertificate(der); err != nil {
		return nil, leaf, err
	}
	der, err = x509.CreateCertificate(rand.Reader, site, root, key.Public(), signer)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw}), tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

func ranges(texts ...string) (all []*net.IPNet) {
	for _, text := range texts {
		_, network, _ := net.ParseCIDR(text) // they are constants
		all = append(all, network)
	}
	return all
}
