package lbendpoint_test

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lbkit/lbkit/lbendpoint"
)

var longestName = strings.Repeat(strings.Repeat("a", 63)+".", 3) + strings.Repeat("a", 61)

var accepted = []struct {
	name, in, want string
	isAddr         bool
}{
	{"IPv4", "203.0.113.7", "203.0.113.7", true},
	{"IPv6 is shortened", "2001:DB8:0:0::0001", "2001:db8::1", true},
	{"IPv6 that starts and ends with letters", "fd00::beef", "fd00::beef", true},
	{"IPv6 that ends with colons", "2001:db8::", "2001:db8::", true},
	{"mapped address becomes IPv4", "::ffff:192.0.2.7", "192.0.2.7", true},
	{"name loses case and final dot", "LB.Example.com.", "lb.example.com", false},
	{"single label", "localhost", "localhost", false},
	{"name that starts with an address", "192.0.2.7.lb.example", "192.0.2.7.lb.example", false},
	{"name that ends in a digit", "lb.zone-1", "lb.zone-1", false},
	{"name of hexadecimal digits", "dead.beef", "dead.beef", false},
	{"international name", "xn--bcher-kva.example", "xn--bcher-kva.example", false},
	{"longest name", longestName + ".", longestName, false},
}

var refused = []struct{ in, says string }{
	{"", "empty"},
	{".", "empty"},
	{"a..b", "empty label"},
	{"a.b..", "empty label"},
	{" 192.0.2.7", "not an IPv4 address"},
	{"192.0.2.300", "not an IPv4 address"},
	{"192.0.2.07", "leading zeros"},
	{"192.0.2", "not an IPv4 address"},
	{"192.0.2.7.", "ends in a number"},
	{"3221225991", "ends in a number"},
	{"0xc0000207", "ends in a number"},
	{"2001:db8:::1", "not an IPv6 address"},
	{"192.0.2.7:80", "without a port"},
	{"lb.example.com:https", "without a port"},
	{"[2001:db8::1]:443", "without a port"},
	{"[2001:db8::1]", "without brackets"},
	{"fe80::1%eth0", "without a zone"},
	{"https://lb.example.com", "without a scheme"},
	{"192.0.2.0/24", "prefix length"},
	{"*.example.com", "'*'"},
	{"a_b.example", "'_'"},
	{"lb.example\n", `'\n'`},
	{"\x1b[31m.example", `\x1b`},
	{"bücher.example", "xn--"},
	{"\u212a.example", "xn--"}, // The Kelvin sign, whose lower case is k.
	{"-a.example", "hyphen"},
	{"a-.example", "hyphen"},
	{strings.Repeat("a", 64) + ".example", "63"},
	{longestName + "a", "253"},
}

func TestParseNormalises(t *testing.T) {
	for _, tt := range accepted {
		t.Run(tt.name, func(t *testing.T) {
			got, err := lbendpoint.Parse(tt.in)
			if _, isAddr := got.Addr(); err != nil || got.String() != tt.want || isAddr != tt.isAddr {
				t.Errorf("Parse(%q) = %q (address: %t), %v; want %q (%t)", tt.in, got, isAddr, err, tt.want, tt.isAddr)
			}
		})
	}
}

func TestParseRefusesAndSaysWhy(t *testing.T) {
	for _, tt := range refused {
		got, err := lbendpoint.Parse(tt.in)
		if got.IsValid() || !errors.Is(err, lbendpoint.ErrInvalid) ||
			!strings.Contains(err.Error(), tt.says) || !strings.Contains(err.Error(), fmt.Sprintf("%q", tt.in)) {
			t.Errorf("Parse(%q) = %q, %v; want ErrInvalid, quoting the input and saying %q", tt.in, got, err, tt.says)
		}
	}
}

func TestMustParsePanics(t *testing.T) {
	defer func() {
		if err, _ := recover().(error); !errors.Is(err, lbendpoint.ErrInvalid) {
			t.Errorf("MustParse panicked with %v; want ErrInvalid", err)
		}
	}()
	lbendpoint.MustParse("a b")
}

func TestParseOfNormalFormDoesNotAllocate(t *testing.T) {
	for _, tt := range accepted {
		if n := testing.AllocsPerRun(10, func() { lbendpoint.MustParse(tt.want) }); n != 0 {
			t.Errorf("Parse(%q) allocates %v times; want 0", tt.want, n)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, tt := range accepted {
		f.Add(tt.in)
	}
	for _, tt := range refused {
		f.Add(tt.in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		e, err := lbendpoint.Parse(in)
		want, addrErr := netip.ParseAddr(in)
		addr, isAddr := e.Addr()
		if isAddr != (addrErr == nil && want.Zone() == "") || isAddr && addr != want.Unmap() {
			t.Fatalf("Parse(%q) = %q, %v; netip gives %v, %v", in, e, err, want, addrErr)
		}
		if err != nil {
			if e.IsValid() || !errors.Is(err, lbendpoint.ErrInvalid) {
				t.Fatalf("Parse(%q) = %q, %v; want the zero Endpoint and ErrInvalid", in, e, err)
			}
			return
		}
		if name, isName := e.Hostname(); isName == isAddr || isName && len(validation.IsDNS1123Subdomain(name)) > 0 {
			t.Fatalf("Parse(%q) = %#v; want an address or a name that Kubernetes takes", in, e)
		}
		host, _, hostErr := net.SplitHostPort(e.HostPort(80))
		u, urlErr := url.Parse(e.URL("https", 0).String())
		if err := errors.Join(hostErr, urlErr); err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{e.String(), host, u.Hostname()} {
			if again, err := lbendpoint.Parse(text); err != nil || again != e {
				t.Fatalf("Parse(%q) = %q, but Parse(%q) = %q, %v", in, e, text, again, err)
			}
		}
	})
}

// BenchmarkParse has netip.ParseAddr beside each address as its baseline.
func BenchmarkParse(b *testing.B) {
	for _, bm := range []struct{ name, in string }{
		{"ipv4", "203.0.113.7"},
		{"ipv6", "2001:db8:85a3::8a2e:370:7334"},
		{"name", "web-0123456789abcdef.elb.us-east-1.amazonaws.com"},
	} {
		b.Run(bm.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := lbendpoint.Parse(bm.in); err != nil {
					b.Fatal(err)
				}
			}
		})
		if bm.name == "name" {
			continue
		}
		b.Run(bm.name+"-baseline", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := netip.ParseAddr(bm.in); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
