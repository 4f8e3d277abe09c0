package expose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/lbendpoint"
)

// Orphan is a cloud resource of this owner that no exposure uses.
type Orphan struct {
	Kind     Kind `json:"kind"`
	Resource `json:",inline"`
	// Age is zero if the cloud does not say when it was made.
	Age time.Duration `json:"-"`
}

// Orphans lists what bears this client's owner but whose Service is gone, no longer
// uses it, or no longer has a load balancer. It deletes nothing: a young orphan may
// be an exposure in the making, and an old one an address kept on purpose.
// [Client.DeleteOrphan] removes one.
//
// An exposure that a later release of lbkit wrote is left out, with a note through
// [OnProgress] and the logger.
func (c *Client) Orphans(ctx context.Context, opts ...CallOption) ([]Orphan, error) {
	if err := c.needOwner(); err != nil {
		return nil, err
	}
	call := c.begin(opts)
	all, err := c.possessions(ctx, Mark{Owner: c.opts.Owner})
	if err != nil {
		return nil, fmt.Errorf("list what %s owns: %w", c.opts.Owner, err)
	}
	users := map[Mark]user{}
	orphans := []Orphan{}
	for _, p := range all {
		u, read := users[p.Mark]
		if !read {
			if u, err = call.readUser(ctx, p.Mark, true); err != nil {
				return nil, err
			}
			users[p.Mark] = u
		}
		if !u.uses(p) {
			orphans = append(orphans, c.aged(p.Orphan))
		}
	}
	slices.SortFunc(orphans, func(a, b Orphan) int {
		return cmp.Or(cmp.Compare(a.Mark.String(), b.Mark.String()), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return orphans, nil
}

func (c *Client) aged(o Orphan) Orphan {
	if !o.Created.IsZero() {
		o.Age = c.opts.Clock.Since(o.Created)
	}
	return o
}

// user is what the cluster has of one exposure.
type user struct {
	// svc is nil if there is none, and front also if it asks for no load balancer.
	svc   *corev1.Service
	front Object
	inv   inventory
	// unreadable says that a later release wrote it.
	unreadable bool
	// forbidden is why the front could not be read. It is then taken to exist.
	forbidden error
}

func (c *call) readUser(ctx context.Context, mark Mark, cached bool) (u user, err error) {
	if u.svc, err = c.service(ctx, mark.Namespace, mark.Name, cached); err == nil && (u.svc == nil || !ours(u.svc, mark)) {
		var installed *corev1.Service
		installed, err = c.installedFor(ctx, mark)
		u.svc = cmp.Or(installed, u.svc)
	}
	if err != nil || u.svc == nil {
		return user{}, err
	}
	if u.inv, err = readInventory(u.svc); err != nil {
		c.warn(ctx, noteOf(NoteUnchecked, "the resources of %s/%s are left out: %v", mark.Namespace, mark.Name, err))
		return user{unreadable: true}, nil
	}
	if u.svc.Spec.Type == corev1.ServiceTypeLoadBalancer {
		u.front = u.svc
		return u, nil
	}
	for _, kind := range []Kind{KindIngress, KindGateway} {
		key := frontKey(kind, mark.Namespace, mark.Name)
		// Someone else's installation has no inventory to say what kind it made.
		if u.front == nil && (slices.Contains(u.inv.Objects, key) || u.inv.Version == 0 && kind == c.traits().Front) {
			if u.front, err = c.get(ctx, key, cached); errors.Is(err, ErrPermission) {
				u.forbidden = err
				c.warn(ctx, noteOf(NoteForbidden, "%s may not be read, so it is taken to exist", key))
			} else if err != nil && !errors.Is(err, ErrUnsupported) {
				return user{}, err
			}
		}
	}
	return u, nil
}

// uses reports whether the exposure accounts for p. A Service that something else
// installed has no inventory, and uses whatever is attached or leads to it.
func (u user) uses(p possession) bool {
	switch {
	case u.unreadable, u.svc == nil:
		return u.unreadable
	case p.Kind == KindAddress:
		return p.InUse || slices.Contains(u.inv.Addresses, p.Name)
	case p.Kind == KindCertificate:
		return p.InUse || slices.Contains(u.inv.Certificates, p.ID)
	case u.front == nil && u.forbidden == nil:
		return false
	case p.Kind == KindName && u.inv.Version != 0:
		return slices.Contains(u.inv.Names, p.Name)
	case p.Kind == KindName:
		return !leadsPast(p.name, p.Mark, readReport(u.front).endpoints)
	}
	return true
}

// leadsPast reports whether a name's records are known to lead to none of the endpoints.
func leadsPast(name Name, mark Mark, endpoints lbendpoint.Set) bool {
	comparable := false
	for _, set := range ownSets(name, mark) {
		for _, value := range set.Values {
			if slices.Contains(endpoints.Endpoints(), value) {
				return false
			}
			comparable = comparable || slices.ContainsFunc(endpoints.Endpoints(), func(e lbendpoint.Endpoint) bool { return e.RecordType() == set.Type })
		}
	}
	return comparable
}

// possession is a resource that bears a mark, and the step that removes it.
type possession struct {
	Orphan
	removal []step
	name    Name
}

// possessions returns everything that bears the mark or, if that is all it has, its owner.
func (c *Client) possessions(ctx context.Context, mark Mark) ([]possession, error) {
	var lists [4][]possession
	var steps []func() error
	if a := c.provider.Addresses; a != nil {
		steps = append(steps, collect(ctx, &lists[0], mark, a.FindAddresses, releaseStep))
	}
	if b := c.provider.Balancers; b != nil {
		steps = append(steps, collect(ctx, &lists[1], mark, b.FindBalancers, demolishStep))
	}
	if certs := c.provider.Certificates; certs != nil {
		steps = append(steps, collect(ctx, &lists[2], mark, certs.FindCertificates, discardStep))
	}
	if c.provider.Records != nil {
		steps = append(steps, func() (err error) { lists[3], err = c.namePossessions(ctx, mark); return err })
	}
	err := together(steps...)
	return slices.DeleteFunc(slices.Concat(lists[:]...), func(p possession) bool { return !Query{Mark: mark}.Selects(p.Resource) }), err
}

func collect[T owned](ctx context.Context, into *[]possession, mark Mark, find func(context.Context, Query) ([]T, error), remove func(T) step) func() error {
	return func() error {
		found, err := find(ctx, Query{Mark: mark})
		for _, item := range found {
			st := remove(item)
			*into = append(*into, possession{Orphan: Orphan{Kind: st.Kind, Resource: item.resource()}, removal: []step{st}})
		}
		return err
	}
}

// namePossessions returns one for each mark under each name.
func (c *Client) namePossessions(ctx context.Context, mark Mark) ([]possession, error) {
	names, err := c.provider.Records.FindNames(ctx, NameQuery{Mark: mark})
	var all []possession
	for _, name := range names {
		for _, mark := range name.marks() {
			orphan := Orphan{Kind: KindName, Resource: Resource{ID: name.Zone, Name: name.Name, Mark: mark}}
			all = append(all, possession{orphan, planNameRemoval([]Name{name}, mark, InPlace), name})
		}
	}
	return all, err
}
