package expose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Orphan is a cloud resource of this owner that no exposure uses.
type Orphan struct {
	Kind     Kind `json:"kind"`
	Resource `json:",inline"`
	// Age is zero if the cloud does not say when it was made.
	Age time.Duration `json:"-"`
}

// Orphans lists what bears this client's owner but whose Service is gone or no
// longer uses it. It deletes nothing: a young orphan may be an exposure in the
// making, and an old one an address kept on purpose. [Client.Delete], given the
// mark's namespace and name, removes one along with its whole exposure.
func (c *Client) Orphans(ctx context.Context, _ ...CallOption) ([]Orphan, error) {
	if err := c.needOwner(); err != nil {
		return nil, err
	}
	all, err := c.resources(ctx, Mark{Owner: c.opts.Owner})
	if err != nil {
		return nil, fmt.Errorf("list what %s owns: %w", c.opts.Owner, err)
	}
	services := map[Mark]*corev1.Service{}
	orphans := []Orphan{}
	for _, o := range all {
		svc, read := services[o.Mark]
		if !read {
			if svc, err = c.service(ctx, o.Mark.Namespace, o.Mark.Name, true); err != nil {
				return nil, err
			}
			services[o.Mark] = svc
		}
		inv, err := readInventory(svc)
		if err != nil {
			return nil, err
		}
		if svc != nil && inv.uses(o) {
			continue
		}
		if !o.Created.IsZero() {
			o.Age = c.opts.Clock.Since(o.Created)
		}
		orphans = append(orphans, o)
	}
	slices.SortFunc(orphans, func(a, b Orphan) int {
		return cmp.Or(cmp.Compare(a.Mark.String(), b.Mark.String()), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return orphans, nil
}

// uses reports whether a live Service with this inventory accounts for o. One
// that something else installed has none, and uses whatever is attached.
func (inv inventory) uses(o Orphan) bool {
	switch o.Kind {
	case KindAddress:
		return o.InUse || slices.Contains(inv.Addresses, o.Name)
	case KindCertificate:
		return o.InUse || slices.Contains(inv.Certificates, o.ID)
	case KindName:
		return inv.Version == 0 || slices.Contains(inv.Names, o.Name)
	}
	return true
}

// resources returns everything that bears the owner's mark.
func (c *Client) resources(ctx context.Context, owner Mark) ([]Orphan, error) {
	var lists [4][]Orphan
	var steps []func() error
	if a := c.provider.Addresses; a != nil {
		steps = append(steps, collect(ctx, &lists[0], KindAddress, owner, a.FindAddresses))
	}
	if b := c.provider.Balancers; b != nil {
		steps = append(steps, collect(ctx, &lists[1], KindBalancer, owner, b.FindBalancers))
	}
	if certs := c.provider.Certificates; certs != nil {
		steps = append(steps, collect(ctx, &lists[2], KindCertificate, owner, certs.FindCertificates))
	}
	if c.provider.Records != nil {
		steps = append(steps, collect(ctx, &lists[3], KindName, owner, c.nameResources))
	}
	err := together(steps...)
	return slices.Concat(lists[:]...), err
}

func collect[T owned](ctx context.Context, into *[]Orphan, kind Kind, owner Mark, find func(context.Context, Query) ([]T, error)) func() error {
	return func() error {
		q := Query{Mark: owner}
		found, err := find(ctx, q)
		for _, item := range found {
			if q.Selects(item.resource()) {
				*into = append(*into, Orphan{Kind: kind, Resource: item.resource()})
			}
		}
		return err
	}
}

// nameResources returns one resource for each mark under each name.
func (c *Client) nameResources(ctx context.Context, q Query) ([]Resource, error) {
	names, err := c.provider.Records.FindNames(ctx, NameQuery{Mark: q.Mark})
	var resources []Resource
	for _, name := range names {
		marks := []Mark{name.Claim}
		for _, set := range name.Sets {
			marks = union(marks, []Mark{set.Mark})
		}
		for _, mark := range marks {
			resources = append(resources, Resource{ID: name.Zone, Name: name.Name, Mark: mark})
		}
	}
	return resources, err
}
