package lbendpoint

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// Resolver looks names up. A [*net.Resolver] is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Resolve returns the addresses behind e, sorted and without repeats. An
// address resolves to itself without a lookup. A name goes to r as
// [Endpoint.Hostname] gives it; there is no default resolver. An empty answer
// is a [*net.DNSError] with IsNotFound set.
//
// The addresses behind a load balancer's name change: do not store them.
func (e Endpoint) Resolve(ctx context.Context, r Resolver) ([]netip.Addr, error) {
	switch {
	case e.addr.IsValid():
		return []netip.Addr{e.addr}, nil
	case !e.IsValid():
		return nil, fmt.Errorf("resolve: %w: it is the zero Endpoint", ErrInvalid)
	case r == nil:
		return nil, fmt.Errorf("resolve %q: no resolver; pass one, such as net.DefaultResolver", e.name)
	}
	found, err := r.LookupNetIP(ctx, "ip", e.name)
	if err != nil {
		return nil, fmt.Errorf("resolve %q: %w", e.name, err)
	}
	var addrs []netip.Addr
	for _, addr := range found {
		if addr.IsValid() {
			addrs = append(addrs, FromAddr(addr).addr)
		}
	}
	if len(addrs) == 0 {
		return nil, fmt.Errorf("resolve %q: %w", e.name, &net.DNSError{Err: "no address", Name: e.name, IsNotFound: true})
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs), nil
}
