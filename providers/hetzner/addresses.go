package hetzner

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
)

// addresses are Primary IPs. One of IPv6 is a whole /64: its Addr is the
// network's, and the load balancer's own address lies within.
type addresses struct{ *api }

func (a addresses) FindAddresses(ctx context.Context, q expose.Query) ([]expose.Address, error) {
	if q.Addr.IsValid() {
		ips, err := a.holding(ctx, q.Addr.Unmap())
		return convert(ips, a.address), err
	}
	ips, err := find(ctx, a.api, "Primary IPs", q, a.PrimaryIP.GetByID, func(name string, opts hcloud.ListOpts) ([]*hcloud.PrimaryIP, error) {
		return a.PrimaryIP.AllWithOpts(ctx, hcloud.PrimaryIPListOpts{Name: name, ListOpts: opts})
	})
	return convert(ips, a.address), err
}

// holding finds the Primary IP that an address belongs to. The API's filter is
// not documented to match inside an IPv6 network, so that is done here.
func (a addresses) holding(ctx context.Context, addr netip.Addr) ([]*hcloud.PrimaryIP, error) {
	var opts hcloud.PrimaryIPListOpts
	if addr.Is4() {
		opts.IP = addr.String()
	}
	ips, err := get(ctx, a.api, "find Primary IP "+addr.String(), func() ([]*hcloud.PrimaryIP, error) {
		return a.PrimaryIP.AllWithOpts(ctx, opts)
	})
	return slices.DeleteFunc(ips, func(ip *hcloud.PrimaryIP) bool {
		return addrOf(ip.IP) != addr && (ip.Network == nil || !ip.Network.Contains(addr.AsSlice()))
	}), err
}

func (a addresses) ReserveAddress(ctx context.Context, r expose.AddressRequest) (expose.Address, error) {
	what := fmt.Sprintf("reserve Primary IP %q", r.Name)
	if r.Scope == expose.Internal {
		return expose.Address{}, fmt.Errorf("hetzner: %s: scope Internal is %w, because Primary IPs are public", what, expose.ErrUnsupported)
	}
	if err := a.needLocation(what); err != nil {
		return expose.Address{}, err
	}
	opts := hcloud.PrimaryIPCreateOpts{
		Name: r.Name, Type: hcloud.PrimaryIPTypeIPv4, Location: a.location, Labels: r.Mark.Tags(), AutoDelete: new(false),
	}
	if r.Family == corev1.IPv6Protocol {
		opts.Type = hcloud.PrimaryIPTypeIPv6
	}
	var ip *hcloud.PrimaryIP
	err := a.act(ctx, what, func() (*hcloud.Action, error) {
		created, _, err := a.PrimaryIP.Create(ctx, opts)
		if err != nil {
			return nil, err
		}
		ip = created.PrimaryIP
		return created.Action, nil
	})
	if err != nil {
		return existing(err, func() ([]expose.Address, error) { return a.FindAddresses(ctx, expose.Query{Name: r.Name}) })
	}
	return a.address(ip), nil
}

func (a addresses) ReleaseAddress(ctx context.Context, address expose.Address) error {
	id, err := parseID(address.Resource)
	if err != nil {
		return err
	}
	return ignoreGone(a.do(ctx, fmt.Sprintf("release Primary IP %q", address.Name), func() error {
		_, err := a.PrimaryIP.Delete(ctx, &hcloud.PrimaryIP{ID: id})
		return err
	}))
}

func (a addresses) address(ip *hcloud.PrimaryIP) expose.Address {
	return expose.Address{
		Resource: expose.Resource{
			ID: formatID(ip.ID), Name: ip.Name, Mark: expose.MarkFromTags(ip.Labels), InUse: ip.AssigneeID != 0, Created: ip.Created,
		},
		Addr:  addrOf(ip.IP),
		Scope: expose.Public,
		Unfit: a.unfit(ip),
	}
}

func (a addresses) unfit(ip *hcloud.PrimaryIP) string {
	switch {
	case a.location != "" && ip.Location != nil && ip.Location.Name != a.location:
		return fmt.Sprintf("it is in %s and the load balancer in %s; use a Primary IP of that location, or change Target.Location",
			ip.Location.Name, a.location)
	case ip.AutoDelete:
		return "its auto_delete is on, so it would be deleted with the load balancer; turn that off"
	case ip.AssigneeID != 0 && ip.AssigneeType == "server":
		return fmt.Sprintf("it is assigned to server %d; unassign it, or use another", ip.AssigneeID)
	case ip.Blocked:
		return "Hetzner has blocked it; ask its support, or use another"
	}
	return ""
}
