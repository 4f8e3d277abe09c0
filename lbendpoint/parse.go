package lbendpoint

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"unicode/utf8"
)

// ErrInvalid means that something is neither a hostname nor an IP address.
var ErrInvalid = errors.New("invalid endpoint")

const (
	maxName  = 253
	maxLabel = 63
)

// Parse reads an IP address or a hostname. A name loses its upper case and
// final dot, and an IPv4-mapped address becomes IPv4.
//
// A name consists of letters, digits, hyphens and dots, as in RFC 1123, and
// its last label is not a number: "192.0.2.300" is a bad address, not a name.
// Ports, schemes, brackets, zones, wildcards and surrounding space are refused
// with an error that matches [ErrInvalid] and quotes the input.
//
// Parse does not allocate when s is valid and normalised.
func Parse(s string) (Endpoint, error) {
	if !meantAsAddr(s) {
		return parseName(s)
	}
	addr, err := netip.ParseAddr(s)
	if err != nil || addr.Zone() != "" {
		return Endpoint{}, invalid(s, addrFault(s))
	}
	return Endpoint{addr: addr.Unmap()}, nil
}

// MustParse is [Parse] for constants and tests. It panics on an error.
func MustParse(s string) Endpoint {
	e, err := Parse(s)
	if err != nil {
		panic(err)
	}
	return e
}

// meantAsAddr reports whether s ends in a number or has a colon where IPv6 has
// its first. Deciding first keeps names away from netip.ParseAddr, whose
// errors allocate.
func meantAsAddr(s string) bool {
	i := len(s)
	for i > 0 && isDigit(s[i-1]) {
		i--
	}
	if i < len(s) && (i == 0 || s[i-1] == '.' || s[i-1] == ':') {
		return true
	}
	for i := range min(len(s), len("ffff:")) {
		if s[i] == ':' {
			return true
		}
	}
	return false
}

func parseName(s string) (Endpoint, error) {
	name := strings.TrimSuffix(s, ".")
	if name == "" {
		return Endpoint{}, invalid(s, "it is empty")
	}
	if len(name) > maxName {
		return Endpoint{}, invalid(s, "a hostname has at most 253 characters")
	}
	upper, start := false, 0
	for i := range len(name) + 1 {
		if i == len(name) || name[i] == '.' {
			if fault := labelFault(name[start:i], i == len(name)); fault != "" {
				return Endpoint{}, invalid(s, fault)
			}
			start = i + 1
			continue
		}
		switch c := name[i]; {
		case 'a' <= c && c <= 'z', isDigit(c), c == '-':
		case 'A' <= c && c <= 'Z':
			upper = true
		default:
			return Endpoint{}, invalid(s, characterFault(s, i))
		}
	}
	if upper {
		name = strings.ToLower(name)
	}
	return Endpoint{name: name}, nil
}

func labelFault(label string, last bool) string {
	switch {
	case label == "":
		return "it has an empty label"
	case len(label) > maxLabel:
		return "a label has at most 63 characters"
	case label[0] == '-' || label[len(label)-1] == '-':
		return "a label cannot start or end with a hyphen"
	case last && isNumber(label):
		return "it ends in a number but is not an IP address"
	}
	return ""
}

// isNumber reports whether a resolver could read label as part of an IPv4
// address, which it may do in hexadecimal too.
func isNumber(label string) bool {
	if !isDigit(label[0]) {
		return false
	}
	if len(label) > 2 && label[0] == '0' && (label[1] == 'x' || label[1] == 'X') {
		return strings.TrimLeft(label[2:], "0123456789abcdefABCDEF") == ""
	}
	return strings.TrimLeft(label, "0123456789") == ""
}

func characterFault(s string, at int) string {
	if strings.ContainsAny(s, ":/[") {
		return addrFault(s)
	}
	r, _ := utf8.DecodeRuneInString(s[at:])
	if r >= utf8.RuneSelf {
		return fmt.Sprintf("a hostname cannot hold %+q; write an international name in its xn-- form", r)
	}
	return fmt.Sprintf("a hostname cannot hold %q", r)
}

func addrFault(s string) string {
	_, _, err := net.SplitHostPort(s)
	switch {
	case strings.Contains(s, "/"):
		return "give the host alone, without a scheme, path or prefix length"
	case err == nil:
		return "give the host alone, without a port"
	case strings.HasPrefix(s, "["):
		return "give the address without brackets"
	case strings.Contains(s, "%"):
		return "give the address without a zone"
	case strings.Contains(s, ":"):
		return "it is not an IPv6 address"
	}
	return "it ends in a number but is not an IPv4 address (four numbers up to 255, without leading zeros)"
}

func invalid(s, fault string) error { return fmt.Errorf("%w %.300q: %s", ErrInvalid, s, fault) }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
