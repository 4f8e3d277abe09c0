package lbendpoint

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"
)

// Scope says from where an address can be reached, judging by its range alone.
// It is not the Scope that an expose.Spec asks for, and neither converts to the
// other.
type Scope string

// The scopes of an address.
const (
	// Public is a global unicast address that is not Private. The ranges for
	// documentation, such as 203.0.113.0/24 and 2001:db8::/32, count as public.
	Public Scope = "public"
	// Private is any other address: RFC 1918, unique local, carrier-grade NAT,
	// benchmarking, reserved, link-local, loopback and so on.
	Private Scope = "private"
)

// Scope returns the scope of an address. It returns "" for the zero Endpoint
// and for a hostname, whose scope cannot be seen without resolving it.
func (e Endpoint) Scope() Scope {
	switch {
	case !e.addr.IsValid():
		return ""
	case !e.addr.IsGlobalUnicast() || e.addr.IsPrivate() || unroutedIPv4(e.addr):
		return Private
	}
	return Public
}

// unroutedIPv4 reports whether addr is in a range that netip calls global but
// that the internet does not route, and that clouds use inside networks.
func unroutedIPv4(addr netip.Addr) bool {
	if !addr.Is4() {
		return false
	}
	b := addr.As4()
	return b[0] == 0 || // 0.0.0.0/8
		b[0] == 100 && b[1]&0xc0 == 64 || // 100.64.0.0/10
		b[0] == 192 && b[1] == 0 && b[2] == 0 || // 192.0.0.0/24
		b[0] == 198 && b[1]&0xfe == 18 || // 198.18.0.0/15
		b[0] >= 240 // 240.0.0.0/4
}

// Family returns the IP family of an address, or "" for a hostname and for the
// zero Endpoint.
func (e Endpoint) Family() corev1.IPFamily {
	switch {
	case e.addr.Is4():
		return corev1.IPv4Protocol
	case e.addr.Is6():
		return corev1.IPv6Protocol
	}
	return ""
}

// rank is lower for the endpoint that is better to hand out.
func (e Endpoint) rank() int {
	switch {
	case e.Scope() == Public:
		return 0
	case e.name != "":
		return 1
	case e.addr.IsGlobalUnicast():
		return 2
	}
	return 3
}
