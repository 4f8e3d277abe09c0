package exposetest

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/lbkit/lbkit/expose"
)

func (c *cloud) FindAddresses(ctx context.Context, q expose.Query) ([]expose.Address, error) {
	if err := c.begin(ctx, "FindAddresses", &c.reads); err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	if q == (expose.Query{Name: q.Name}) { // The usual query needs no scan.
		if a := c.addresses[q.Name]; a != nil {
			return []expose.Address{*a}, nil
		}
		return nil, nil
	}
	return find(c.addresses,
		func(a *expose.Address) bool { return a.Addr == q.Addr || q.Selects(a.Resource) },
		func(a *expose.Address) expose.Address { return *a }), nil
}

func (c *cloud) ReserveAddress(ctx context.Context, req expose.AddressRequest) (expose.Address, error) {
	if err := c.begin(ctx, "ReserveAddress", &c.writes); err != nil {
		return expose.Address{}, err
	}
	defer c.mu.Unlock()
	if taken := c.addresses[req.Name]; taken != nil {
		return *taken, nil
	}
	a := &expose.Address{Resource: c.newResource("ip", req.Name, req.Mark), Scope: req.Scope}
	if err := c.label(a, req.Label); err != nil {
		return expose.Address{}, err
	}
	a.Addr = c.allocate(req.Scope, req.Family)
	c.addresses[req.Name] = a
	return *a, nil
}

func (c *cloud) ReleaseAddress(ctx context.Context, a expose.Address) error {
	if err := c.begin(ctx, "ReleaseAddress", &c.writes); err != nil {
		return err
	}
	defer c.mu.Unlock()
	live := c.addresses[a.Name]
	if live == nil || live.ID != a.ID {
		return nil
	}
	if live.InUse {
		return fmt.Errorf("address %q is %w by a load balancer; delete that first", a.Name, expose.ErrInUse)
	}
	delete(c.addresses, a.Name)
	return nil
}

func (c *cloud) LabelAddress(ctx context.Context, req expose.LabelRequest) (expose.Address, error) {
	if err := c.begin(ctx, "LabelAddress", &c.writes); err != nil {
		return expose.Address{}, err
	}
	defer c.mu.Unlock()
	live := c.addresses[req.Address.Name]
	if live == nil || live.ID != req.Address.ID {
		return expose.Address{}, fmt.Errorf("address %q: %w", req.Address.Name, expose.ErrNotFound)
	}
	err := c.label(live, req.Label)
	return *live, err
}

// label lets the addresses of one exposure share a label, for dual stack.
func (c *cloud) label(a *expose.Address, label string) error {
	if label == "" {
		a.Label, a.FQDN = "", ""
		return nil
	}
	for _, other := range c.addresses {
		sibling := a.Mark != expose.Mark{} && other.Mark == a.Mark
		if other != a && other.Label == label && !sibling {
			return fmt.Errorf("label %q is %w by address %q; choose another", label, expose.ErrInUse, other.Name)
		}
	}
	a.Label, a.FQDN = label, label+"."+cloudDomain
	return nil
}

// reserved returns nil for an address that nobody reserved.
func (c *cloud) reserved(addr netip.Addr) *expose.Address {
	for _, a := range c.addresses {
		if a.Addr == addr {
			return a
		}
	}
	return nil
}
