// Package lbendpoint represents where a load balancer can be reached.
//
// Some clouds give a load balancer an IP address, others a DNS name whose
// addresses change. An [Endpoint] is one or the other, never both, and a [Set]
// is everything that the status of a Service or Ingress reports. Nothing here
// uses the network except [Endpoint.Resolve], through the resolver it is given.
package lbendpoint

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"strconv"
)

// Endpoint is a hostname or an IP address. It is immutable, comparable and
// normalised, so == tells whether two are the same. The zero Endpoint is
// invalid.
type Endpoint struct {
	addr netip.Addr
	name string
}

// FromAddr returns the endpoint for addr, without its zone, and as IPv4 if it
// is IPv4-mapped. The zero address gives the zero Endpoint.
func FromAddr(addr netip.Addr) Endpoint { return Endpoint{addr: addr.WithZone("").Unmap()} }

// IsValid reports whether e is a hostname or an address, and not the zero
// Endpoint.
func (e Endpoint) IsValid() bool { return e != Endpoint{} }

// Addr returns the IP address. It reports false for a hostname and for the
// zero Endpoint, and looks nothing up.
func (e Endpoint) Addr() (netip.Addr, bool) { return e.addr, e.addr.IsValid() }

// Hostname returns the name, in lower case and without a final dot. It reports
// false for an address and for the zero Endpoint.
func (e Endpoint) Hostname() (string, bool) { return e.name, e.name != "" }

// String returns the form that [Parse] reads, or "" for the zero Endpoint.
func (e Endpoint) String() string {
	if e.addr.IsValid() {
		return e.addr.String()
	}
	return e.name
}

// Compare returns -1, 0 or 1. The order is the zero Endpoint, IPv4 addresses,
// IPv6 addresses, then hostnames.
func (e Endpoint) Compare(other Endpoint) int {
	return cmp.Or(cmp.Compare(e.name, other.name), e.addr.Compare(other.addr))
}

// HostPort returns "host:port" for dialling, with an IPv6 address in brackets.
// For the zero Endpoint it returns "", because ":port" would dial this machine.
func (e Endpoint) HostPort(port int32) string {
	if !e.IsValid() {
		return ""
	}
	return net.JoinHostPort(e.String(), strconv.Itoa(int(port)))
}

// URL returns scheme://host:port. The port is left out if it is zero or the
// default of http or https. For the zero Endpoint the URL has no host.
func (e Endpoint) URL(scheme string, port int32) *url.URL {
	u := &url.URL{Scheme: scheme, Host: e.String()}
	switch implied := port == 0 || scheme == "http" && port == 80 || scheme == "https" && port == 443; {
	case !implied:
		u.Host = e.HostPort(port)
	case e.addr.Is6():
		u.Host = "[" + u.Host + "]"
	}
	return u
}

// RecordType is the type of a DNS record.
type RecordType string

// The record types that can point at an [Endpoint].
const (
	A     RecordType = "A"
	AAAA  RecordType = "AAAA"
	CNAME RecordType = "CNAME"
)

// RecordType returns the type of the DNS record that points a name at e, or ""
// for the zero Endpoint. A CNAME cannot stand at the apex of a zone; there a
// hostname needs the DNS provider's alias record.
func (e Endpoint) RecordType() RecordType {
	switch {
	case e.addr.Is4():
		return A
	case e.addr.Is6():
		return AAAA
	case e.name != "":
		return CNAME
	}
	return ""
}

// MarshalText returns [Endpoint.String], so in JSON an Endpoint is a string.
func (e Endpoint) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText reads what [Parse] reads. Empty text gives the zero Endpoint.
// After an error e is unchanged.
func (e *Endpoint) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*e = Endpoint{}
		return nil
	}
	parsed, err := Parse(string(text))
	if err == nil {
		*e = parsed
	}
	return err
}
