package expose

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/internal/route"
	"github.com/lbkit/lbkit/lbendpoint"
)

// A cluster that was cloned, or given another's Owner by mistake, finds that one's
// resources under its own mark. This file tells them apart by what they serve.

// elsewhere returns a live load balancer that the name leads to and that this
// cluster does not show, or "" if there is none.
func (d *remover) elsewhere(ctx context.Context, name Name) (string, error) {
	for _, set := range ownSets(name, d.mark) {
		targets := set.Values
		if host, err := lbendpoint.Parse(set.Alias.Target); err == nil {
			targets = []lbendpoint.Endpoint{host}
		} else if set.Alias != (Alias{}) && len(d.shown) == 0 {
			if live, err := d.attachedElsewhere(ctx, Query{ID: set.Alias.Target}); live || err != nil {
				return set.Alias.Target, err
			}
		}
		for _, target := range without(targets, d.shown) {
			if live, err := d.livesElsewhere(ctx, target); live || err != nil {
				return target.String(), err
			}
		}
	}
	return "", nil
}

func (d *remover) livesElsewhere(ctx context.Context, target lbendpoint.Endpoint) (bool, error) {
	addr, isAddr := target.Addr()
	if !isAddr {
		if d.provider.Inspector == nil || !d.traits().HostnameOnly {
			return false, nil
		}
		_, err := d.provider.Inspector.Inspect(ctx, Inspection{Object: frontAt(d.frontKey(), target), Endpoints: lbendpoint.NewSet(target)})
		return err == nil, ifTransient(err)
	}
	if d.provider.Balancers != nil {
		found, err := d.provider.Balancers.FindBalancers(ctx, Query{Mark: d.mark})
		if i := slices.IndexFunc(found, func(b Balancer) bool { return slices.Contains(b.Addrs, addr) }); i >= 0 || err != nil {
			return err == nil && d.servesElsewhere(found[i]), ifTransient(err)
		}
	}
	return d.attachedElsewhere(ctx, Query{Addr: addr})
}

// attachedElsewhere reports whether an address is attached, but to no Service here.
func (d *remover) attachedElsewhere(ctx context.Context, q Query) (bool, error) {
	if d.provider.Addresses == nil {
		return false, nil
	}
	found, err := d.provider.Addresses.FindAddresses(ctx, q)
	i := slices.IndexFunc(found, func(a Address) bool { return a.InUse })
	if err != nil || i < 0 || len(d.shown) > 0 && d.front != nil && mentions(d.front, found[i].ID) {
		return false, ifTransient(err)
	}
	services, err := d.services(ctx, d.mark.Namespace)
	return len(holdersOf(services, d.mark, found[i])) == 0, err
}

// frontAt returns an object whose status shows a hostname, for an Inspector to go by.
func frontAt(key objectKey, host lbendpoint.Endpoint) Object {
	u := route.Object(key.gvk(), key.Name, nil, route.Map{})
	u.SetNamespace(key.Namespace)
	u.Object["status"] = route.Map{
		"loadBalancer": route.Map{"ingress": []any{route.Map{"hostname": host.String()}}},
		"addresses":    []any{route.Map{"type": "Hostname", "value": host.String()}}, // as on a Gateway
	}
	return typed(u)
}

// servesElsewhere reports whether a load balancer has backends, though no status here has
// shown it. Where a status shows only a hostname, the node ports tell: a copy of the
// Service in another cluster names the same load balancer, but gets other node ports.
func (d *remover) servesElsewhere(b Balancer) bool {
	if svc, ok := d.front.(*corev1.Service); ok && len(readReport(svc).endpoints.Hostnames()) > 0 && mentions(svc, b.Name) &&
		slices.ContainsFunc(svc.Spec.Ports, func(p corev1.ServicePort) bool { return p.NodePort != 0 && b.NodePorts[p.Port] == p.NodePort }) {
		return false
	}
	return b.Serving && !slices.ContainsFunc(b.Addrs, func(a netip.Addr) bool { return slices.Contains(d.shown, lbendpoint.FromAddr(a)) })
}

// see remembers where the front has been reachable.
func (d *remover) see(front Object) {
	if d.front = front; readReport(front).endpoints.Len() == 0 {
		return
	}
	d.shown = union(d.shown, readReport(front).endpoints.Endpoints())
	for _, addr := range readRequest(front).Addrs {
		d.shown = union(d.shown, []lbendpoint.Endpoint{lbendpoint.FromAddr(addr)})
	}
}

// ifTransient drops a lasting error of a look that the caller need not be allowed.
func ifTransient(err error) error {
	if errors.Is(err, ErrTransient) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}
