// Package certcheck checks a PEM certificate before it is put to use. It does
// not decide whether the certificate is trusted. No error holds key material.
package certcheck

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Bundle is a certificate with the chain that came with it.
type Bundle struct {
	Leaf *x509.Certificate
	// LeafPEM is the leaf alone, and ChainPEM the certificates after it, if any.
	// Both are encoded afresh and hold nothing but certificates.
	LeafPEM, ChainPEM []byte

	chain []*x509.Certificate
}

// Parse reads a leaf followed by its chain. It checks that each certificate is
// issued by the next and, unless keyPEM is nil, that the key is the leaf's.
func Parse(certPEM, keyPEM []byte) (*Bundle, error) {
	certs, err := parseCertificates(certPEM)
	if err != nil {
		return nil, err
	}
	b := &Bundle{Leaf: certs[0], LeafPEM: encode(certs[0]), chain: certs[1:]}
	for i, cert := range b.chain {
		if !issued(cert, certs[i]) {
			return nil, fmt.Errorf("the chain is out of order: certificate %d (%q) is not the issuer of certificate %d (%q); put the leaf first, then each one's issuer",
				i+2, cert.Subject.String(), i+1, certs[i].Subject.String())
		}
		b.ChainPEM = append(b.ChainPEM, encode(cert)...)
	}
	if keyPEM != nil {
		if err := checkKey(b.Leaf, keyPEM); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func parseCertificates(data []byte) ([]*x509.Certificate, error) {
	var certs []*x509.Certificate
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d cannot be read: %w", len(certs)+1, err)
		}
		certs = append(certs, cert)
	}
	// pem.Decode skips a damaged block without a word.
	if begun := bytes.Count(data, []byte("-----BEGIN CERTIFICATE-----")); begun > len(certs) {
		return nil, errors.New("a PEM certificate is damaged: look for lost line ends, indentation or a missing END line")
	}
	if len(certs) == 0 {
		return nil, errors.New("no PEM certificate found: want text that starts with -----BEGIN CERTIFICATE-----")
	}
	return certs, nil
}

func issued(parent, child *x509.Certificate) bool {
	return bytes.Equal(child.RawIssuer, parent.RawSubject) &&
		parent.CheckSignature(child.SignatureAlgorithm, child.RawTBSCertificate, child.Signature) == nil
}

func encode(cert *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})
}

func checkKey(leaf *x509.Certificate, keyPEM []byte) error {
	block, rest := pem.Decode(keyPEM)
	for block != nil && !strings.HasSuffix(block.Type, "PRIVATE KEY") {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return errors.New("no PEM private key found")
	}
	if strings.HasPrefix(block.Type, "ENCRYPTED") || strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED") {
		return errors.New("the private key is encrypted; store it without a passphrase")
	}
	key := parseKey(block.Bytes)
	if key == nil {
		return errors.New("the private key cannot be read: want PKCS #8, PKCS #1 or SEC 1")
	}
	if public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool }); !ok || !public.Equal(leaf.PublicKey) {
		return errors.New("the private key does not match the certificate; use the key from which it was requested")
	}
	return nil
}

// parseKey drops the parsers' errors, which can quote their input.
func parseKey(der []byte) crypto.Signer {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		signer, _ := key.(crypto.Signer)
		return signer
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key
	}
	return nil
}

// ValidAt returns an error if, at t, the leaf or its direct issuer is expired
// or not yet valid. Certificates further up do not count: chains often end in
// an expired cross-signature that clients pass over.
func (b *Bundle) ValidAt(t time.Time) error {
	if err := validAt("the certificate", b.Leaf, t); err != nil || len(b.chain) == 0 {
		return err
	}
	return validAt(fmt.Sprintf("the issuer's certificate (%q)", b.chain[0].Subject.String()), b.chain[0], t)
}

func validAt(what string, cert *x509.Certificate, t time.Time) error {
	switch {
	case t.After(cert.NotAfter):
		return fmt.Errorf("%s expired at %s; renew it", what, cert.NotAfter.UTC().Format(time.RFC3339))
	case t.Before(cert.NotBefore):
		return fmt.Errorf("%s is not valid until %s", what, cert.NotBefore.UTC().Format(time.RFC3339))
	}
	return nil
}

// Names returns the DNS names and addresses for which the leaf was issued.
func (b *Bundle) Names() []string {
	names := slices.Clone(b.Leaf.DNSNames)
	for _, ip := range b.Leaf.IPAddresses {
		names = append(names, ip.String())
	}
	return names
}

// Covers returns an error, listing the names that the leaf has, unless a client
// would accept it for name. A wildcard name is covered only by that wildcard.
func (b *Bundle) Covers(name string) error {
	name = strings.TrimSuffix(name, ".")
	if strings.HasPrefix(name, "*.") {
		if slices.ContainsFunc(b.Leaf.DNSNames, func(n string) bool { return strings.EqualFold(n, name) }) {
			return nil
		}
	} else if b.Leaf.VerifyHostname(name) == nil {
		return nil
	}
	if names := b.Names(); len(names) > 0 {
		return fmt.Errorf("the certificate does not cover %q: it is for %q", name, names)
	}
	return fmt.Errorf("the certificate does not cover %q: it has no subject alternative name, and clients ignore its common name %q", name, b.Leaf.Subject.CommonName)
}
