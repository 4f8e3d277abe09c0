package lbendpoint_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/lbkit/lbkit/lbendpoint"
)

func TestForms(t *testing.T) {
	tests := []struct {
		in, hostPort, url, defaultURL string
		record                        lbendpoint.RecordType
	}{
		{"203.0.113.7", "203.0.113.7:8443", "https://203.0.113.7:8443", "https://203.0.113.7", lbendpoint.A},
		{"2001:db8::1", "[2001:db8::1]:8443", "https://[2001:db8::1]:8443", "https://[2001:db8::1]", lbendpoint.AAAA},
		{"lb.example.com", "lb.example.com:8443", "https://lb.example.com:8443", "https://lb.example.com", lbendpoint.CNAME},
	}
	for _, tt := range tests {
		t.Run(tt.in, func(t *testing.T) {
			e := lbendpoint.MustParse(tt.in)
			got := fmt.Sprint(e.HostPort(8443), " ", e.URL("https", 8443), e.URL("https", 443), e.URL("https", 0), e.RecordType())
			want := fmt.Sprint(tt.hostPort, " ", tt.url, " ", tt.defaultURL, " ", tt.defaultURL, tt.record)
			if got != want {
				t.Errorf("forms = %s\nwant    %s", got, want)
			}
		})
	}
	if got := lbendpoint.MustParse("lb.example.com").URL("http", 443).String(); got != "http://lb.example.com:443" {
		t.Errorf("URL(http, 443) = %s; want the port kept", got)
	}
}

func TestZeroEndpointIsNothing(t *testing.T) {
	e := lbendpoint.FromAddr(netip.Addr{})
	_, isAddr := e.Addr()
	_, isName := e.Hostname()
	if e != (lbendpoint.Endpoint{}) || e.IsValid() || isAddr || isName {
		t.Errorf("%#v: valid %t, address %t, name %t; want the zero Endpoint", e, e.IsValid(), isAddr, isName)
	}
	if got := e.String() + e.HostPort(80) + e.URL("http", 8080).Host + string(e.RecordType()) + string(e.Scope()) + string(e.Family()); got != "" {
		t.Errorf("the zero Endpoint's forms are %q; want all empty", got)
	}
}

func TestFromAddrNormalises(t *testing.T) {
	for in, want := range map[string]string{"::ffff:192.0.2.7": "192.0.2.7", "fe80::1%eth0": "fe80::1"} {
		if got := lbendpoint.FromAddr(netip.MustParseAddr(in)); got != lbendpoint.MustParse(want) {
			t.Errorf("FromAddr(%s) = %s; want %s", in, got, want)
		}
	}
}

func TestCompareIsATotalOrder(t *testing.T) {
	sorted := append([]lbendpoint.Endpoint{{}}, endpoints("9.0.0.1", "10.0.0.1", "2001:db8::1", "1a.example", "b.example")...)
	for i, a := range sorted {
		for j, b := range sorted {
			if got, want := a.Compare(b), max(-1, min(1, i-j)); got != want {
				t.Errorf("%q.Compare(%q) = %d; want %d", a, b, got, want)
			}
		}
	}
}

func TestScope(t *testing.T) {
	for want, addrs := range map[lbendpoint.Scope][]string{
		lbendpoint.Public: {"203.0.113.7", "192.0.2.1", "198.51.100.1", "2001:db8::1", "100.63.255.255", "100.128.0.0", "172.32.0.1", "198.20.0.1"},
		lbendpoint.Private: {"10.0.0.4", "172.16.0.1", "192.168.1.1", "100.64.0.1", "100.127.255.255", "198.19.0.1", "240.0.0.1",
			"192.0.0.8", "0.1.2.3", "127.0.0.1", "169.254.0.1", "224.0.0.1", "fd00::1", "fe80::1", "::1", "::ffff:10.0.0.1"},
		"": {"lb.example.com"},
	} {
		for _, e := range endpoints(addrs...) {
			if got := e.Scope(); got != want {
				t.Errorf("scope of %s = %q; want %q", e, got, want)
			}
		}
	}
}

func TestEndpointJSON(t *testing.T) {
	const text = `{"A":"2001:db8::1","B":"lb.example.com","Zero":""}`
	var v struct{ A, B, Zero lbendpoint.Endpoint }
	v.Zero = lbendpoint.MustParse("old.example")
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(v); err != nil || string(got) != text {
		t.Errorf("round trip = %s, %v; want %s", got, err, text)
	}
	if err := json.Unmarshal([]byte(`{"B":"a b"}`), &v); !errors.Is(err, lbendpoint.ErrInvalid) || v.B.String() != "lb.example.com" {
		t.Errorf("bad input left %q, %v; want the old value and ErrInvalid", v.B, err)
	}
}

// hosts is a Resolver with fixed answers.
type hosts map[string][]string

var errNoSuchHost = errors.New("no such host")

func (h hosts) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	answer, ok := h[host]
	if !ok {
		return nil, errNoSuchHost
	}
	var addrs []netip.Addr
	for _, s := range answer {
		addrs = append(addrs, netip.MustParseAddr(s))
	}
	return addrs, nil
}

var _ lbendpoint.Resolver = (*net.Resolver)(nil)

func TestResolve(t *testing.T) {
	dns := hosts{"lb.example": {"2001:db8::1", "::ffff:192.0.2.9", "192.0.2.1", "192.0.2.9"}, "empty.example": nil}
	resolve := func(s string, r lbendpoint.Resolver) ([]netip.Addr, error) {
		return lbendpoint.MustParse(s).Resolve(t.Context(), r)
	}
	if got, err := resolve("lb.example", dns); err != nil || fmt.Sprint(got) != "[192.0.2.1 192.0.2.9 2001:db8::1]" {
		t.Errorf("a name gave %v, %v; want its addresses sorted, once each", got, err)
	}
	if got, err := resolve("192.0.2.7", nil); err != nil || !slices.Equal(got, []netip.Addr{netip.MustParseAddr("192.0.2.7")}) {
		t.Errorf("an address gave %v, %v; want itself", got, err)
	}
	if _, err := resolve("gone.example", dns); !errors.Is(err, errNoSuchHost) {
		t.Errorf("an unknown name gave %v; want the resolver's error", err)
	}
	_, err := resolve("empty.example", dns)
	if dnsErr, ok := errors.AsType[*net.DNSError](err); !ok || !dnsErr.IsNotFound {
		t.Errorf("an empty answer gave %v; want a DNSError that is not found", err)
	}
	if _, err := resolve("lb.example", nil); err == nil {
		t.Error("a name resolved without a resolver")
	}
	if _, err := (lbendpoint.Endpoint{}).Resolve(t.Context(), dns); !errors.Is(err, lbendpoint.ErrInvalid) {
		t.Errorf("the zero Endpoint gave %v; want ErrInvalid", err)
	}
}

func endpoints(texts ...string) []lbendpoint.Endpoint {
	var all []lbendpoint.Endpoint
	for _, s := range texts {
		all = append(all, lbendpoint.MustParse(s))
	}
	return all
}
