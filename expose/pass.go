package expose

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/internal/certcheck"
)

// pass is one look at an exposure and the writes that follow from it. It reads
// and plans first, so that a refusal comes before any write.
type pass struct {
	*call
	mark  Mark
	in    Input
	needs Needs
	// cached lets the objects that would be written be read from the cache.
	cached bool

	// What stands in the cluster.
	inv   inventory
	front Object
	live  map[objectKey]Object

	// Cloud writes, in two rounds: the second depends on the addresses.
	addressSteps, laterSteps []step
	// doubled says that an address was found twice.
	doubled bool
	// bundles are the certificates read from Secrets, by Secret.
	bundles map[string]*certcheck.Bundle
	retired []Certificate

	rendered Rendered
	desired  []desired
	names    []Name
	// status and view are the last observation of the front object.
	status Status
	view   *View
}

// step is a planned cloud write.
type step struct {
	Change
	run func(context.Context) error
}

func (c *call) newPass(spec Spec, withPods bool) (*pass, error) {
	if err := c.needOwner(); err != nil {
		return nil, err
	}
	spec, err := spec.normalised(withPods)
	in := Input{Spec: spec, Owner: c.opts.Owner}
	return &pass{call: c, mark: in.Mark(), in: in, live: map[objectKey]Object{}}, err
}

// resolve completes the Spec from the Service that it refers to.
func (p *pass) resolve(ctx context.Context) (err error) {
	spec, live := p.in.Spec, p.in.Live
	source := live
	if spec.From != "" {
		if source, err = p.service(ctx, spec.Namespace, spec.From, p.cached); err != nil {
			return err
		}
	}
	if p.in, err = complete(spec, source); err != nil {
		return err
	}
	p.in.Owner, p.in.Live = p.opts.Owner, live
	return nil
}

// resolveAlone completes the Spec as far as that needs no Service.
func (p *pass) resolveAlone() {
	spec := p.in.Spec
	spec.From, spec.Adopt = "", false
	if in, err := complete(spec, nil); err == nil {
		p.in.Spec.Ports = in.Spec.Ports
	}
}

// validate refuses what the target or the provider cannot do.
func (p *pass) validate() (err error) {
	if p.needs, err = validate(p.provider.Target, p.in); err != nil {
		return err
	}
	spec := p.in.Spec
	_, labels := p.provider.Addresses.(Labeler)
	uploads := p.needs.Certificates && slices.ContainsFunc(spec.Ports, Port.uploads)
	for _, need := range []struct {
		missing       bool
		what, adapter string
	}{
		{len(p.needs.Addresses) > 0 && p.provider.Addresses == nil, "staticIP", "Addresses"},
		{spec.label() != "" && !labels, "dns.label", "Addresses that take labels"},
		{p.needs.Balancer != "" && p.provider.Balancers == nil, "this target", "Balancers"},
		{len(spec.names()) > 0 && p.provider.Records == nil, "dns.names", "Records"},
		{uploads && p.provider.Certificates == nil, "a Secret at the load balancer", "Certificates"},
		{spec.Gates.Healthy && p.provider.Inspector == nil, "gates.healthy", "Inspector"},
	} {
		if need.missing {
			return fmt.Errorf("spec %s: %s is %w by a provider with no %s; leave it out, or configure the provider for it",
				spec.Key(), need.what, ErrUnsupported, need.adapter)
		}
	}
	return nil
}

// planCloud finds what exists in the cloud, fills in Prepared with placeholders
// for the rest, and plans the steps that make it.
func (p *pass) planCloud(ctx context.Context) error {
	var balancerSteps, certificateSteps []step
	err := together(
		func() (err error) {
			// The balancer is made after its addresses, so it is read before them.
			balancer, err := p.findBalancer(ctx)
			if err == nil {
				err = p.planAddresses(ctx)
				balancerSteps = p.planBalancer(balancer)
			}
			return err
		},
		func() (err error) { certificateSteps, err = p.planCertificates(ctx); return err },
		func() error { return p.findNames(ctx) },
	)
	if err != nil {
		return err
	}
	p.laterSteps = append(balancerSteps, certificateSteps...)
	return p.checkCoverage()
}

func (p *pass) cloudChanges() []Change {
	var changes []Change
	for _, s := range slices.Concat(p.addressSteps, p.laterSteps) {
		changes = append(changes, s.Change)
	}
	return changes
}

// prepare runs the planned cloud steps, which replace the placeholders.
func (p *pass) prepare(ctx context.Context) error {
	run := func(_ int, s step) error { return p.write(ctx, s.Change, func() error { return s.run(ctx) }) }
	for _, change := range p.cloudChanges() {
		p.triedReserve = p.triedReserve || change.Kind == KindAddress && change.Action == ActionCreate
		p.triedUpload = p.triedUpload || change.Kind == KindCertificate
	}
	if err := each(p.addressSteps, run); err != nil {
		return err
	}
	if err := p.checkCoverage(); err != nil {
		return err
	}
	return each(p.laterSteps, run)
}

// Addrs returns the addresses that a load balancer made from p must have, for
// [Expect]. It is empty if they are not known in advance.
func (p Prepared) Addrs() []netip.Addr {
	if p.Balancer != nil && p.Balancer.ID != PendingID {
		return slices.Clone(p.Balancer.Addrs)
	}
	var addrs []netip.Addr
	for _, a := range p.Addresses {
		addrs = append(addrs, a.Addr)
	}
	return addrs
}

// wantedAddrs is Prepared.Addrs, or the Spec's where those are no cloud resources.
func (in Input) wantedAddrs() []netip.Addr {
	if addrs := in.Prepared.Addrs(); len(addrs) > 0 || in.Spec.StaticIP == nil {
		return addrs
	}
	return in.Spec.StaticIP.Addresses
}

func familyOf(addr netip.Addr) corev1.IPFamily {
	if addr.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

// owned is a cloud resource that can bear a mark.
type owned interface{ resource() Resource }

// choose returns the one to keep among the resources that bear our mark: one that
// is preferred, else an attached one, else that of the lowest ID. If there are
// only foreign ones it fails with ErrNotOwned.
func choose[T owned](found []T, mark Mark, kind Kind, preferred func(T) bool) (best T, ok bool, err error) {
	rank := func(item T) string {
		r := item.resource()
		return fmt.Sprint(preferred == nil || !preferred(item), !r.InUse, r.ID) // "false" sorts first
	}
	for _, item := range found {
		if item.resource().Mark == mark && (!ok || rank(item) < rank(best)) {
			best, ok = item, true
		}
	}
	if !ok && len(found) > 0 {
		r := found[0].resource()
		err = notOwned(string(kind)+" "+r.Name, r.Mark, "choose another name")
	}
	return best, ok, err
}

func notOwned(what string, mark Mark, wayOut string) error {
	holder := "lbkit did not make it"
	if mark != (Mark{}) {
		holder = fmt.Sprintf("it belongs to %s/%s of owner %s", mark.Namespace, mark.Name, mark.Owner)
	}
	return fmt.Errorf("%s is %w (%s); %s", what, ErrNotOwned, holder, wayOut)
}
