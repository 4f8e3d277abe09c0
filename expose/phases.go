package expose

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/lbendpoint"
)

// Prepare makes what the Spec needs in the cloud, and nothing in the cluster. It
// is the first step for a Service that something else installs:
//
//	Prepare, Render, install, Wait, Publish
//
// No Service need exist, and the Spec need not say which pods it exposes. It
// reads only the Secrets that the Spec names. Changing a DNS label needs [Allow].
func (c *Client) Prepare(ctx context.Context, spec Spec, opts ...CallOption) (Prepared, error) {
	p, err := c.begin(opts).findPrepared(ctx, spec)
	if err == nil {
		err = p.consent(Plan{Changes: p.cloudChanges(), Notes: p.notes})
	}
	if err == nil {
		err = p.prepare(ctx)
	}
	if err != nil {
		return Prepared{}, err
	}
	return p.in.Prepared, nil
}

// findPrepared plans the cloud's part alone.
func (c *call) findPrepared(ctx context.Context, spec Spec) (*pass, error) {
	p, err := c.newPass(spec, false)
	if err != nil {
		return nil, err
	}
	p.resolveAlone()
	if err := p.validate(); err != nil {
		return nil, err
	}
	return p, p.planCloud(ctx)
}

// Resolve is [Resolve] against the cluster's Services and pods. Where no pod or
// workload exists yet, each port that has no Check of its own gets a TCP check.
func (c *Client) Resolve(ctx context.Context, spec Spec, opts ...CallOption) (Input, error) {
	p, err := c.begin(opts).newPass(spec, true)
	if err != nil {
		return Input{}, err
	}
	err = inOrder(
		func() (err error) { p.in.Live, err = c.service(ctx, spec.Namespace, spec.Name, false); return err },
		func() error { return p.resolve(ctx) },
		func() (err error) { p.in.Checks, err = p.checks(ctx, p.in.Spec); return err },
	)
	if err != nil {
		return Input{}, err
	}
	return p.in, nil
}

// Render is [Client.Resolve] and then [Render], with what [Client.Prepare]
// returned. It writes nothing. Like Reconcile, it does not give a live Service
// the check of one pod while the others disagree.
func (c *Client) Render(ctx context.Context, spec Spec, prepared Prepared, opts ...CallOption) (Rendered, error) {
	in, err := c.Resolve(ctx, spec, opts...)
	if err != nil {
		return Rendered{}, err
	}
	inv, err := readInventory(in.Live)
	if err != nil {
		return Rendered{}, err
	}
	keepLiveChecks(in, inv.Checks)
	in.Prepared = prepared
	return Render(c.provider.Target, in)
}

// Publish is the last step for a Service that something else installed: it writes
// the Spec's DNS records, deletes certificates that were replaced, and looks at
// the gates once. Unless the load balancer is assigned, with the prepared
// addresses, it writes nothing and fails with [ErrTransient].
//
// It leaves names that the Spec no longer has; [Client.Delete] removes them.
func (c *Client) Publish(ctx context.Context, spec Spec, opts ...CallOption) (Status, error) {
	call := c.begin(opts)
	p, err := call.findPrepared(ctx, spec)
	if err != nil {
		return Status{}, err
	}
	if changes := p.cloudChanges(); len(changes) > 0 {
		return Status{}, fmt.Errorf("%s %s: %w as the spec has it; call Prepare first", changes[0].Kind, changes[0].Name, ErrNotFound)
	}
	key := frontKey(c.traits().Front, spec.Namespace, spec.Name)
	if p.front, err = c.get(ctx, key, false); err != nil {
		return Status{}, err
	}
	if p.front != nil {
		if mark := MarkFromTags(p.front.GetLabels()); mark != (Mark{}) && mark != p.mark {
			return Status{}, notOwned(key.String(), mark, "publish through its owner")
		}
	}
	if svc, ok := p.front.(*corev1.Service); ok {
		if err := p.checkInstalled(svc); err != nil {
			return Status{}, err
		}
	}
	call.expected = p.in.wantedAddrs()
	if err := p.observe(ctx); err != nil {
		return Status{}, err
	}
	status, err := p.finish(ctx)
	if err == nil && status.State != StateAssigned {
		err = fmt.Errorf("%s is %s: %w; Wait for it first", key, status, ErrTransient)
	}
	return call.result(status), err
}

// checkInstalled looks for what an installation may have left out of the Service.
func (p *pass) checkInstalled(svc *corev1.Service) (err error) {
	spec := &p.in.Spec
	var ranges []string
	for _, r := range spec.SourceRanges {
		ranges = append(ranges, r.String())
	}
	if live := svc.Spec.LoadBalancerSourceRanges; len(ranges) > 0 && (len(live) == 0 || !containsAll(ranges, live)) {
		return fmt.Errorf("service %s is %w: it admits more clients than the spec's sourceRanges; set its loadBalancerSourceRanges to %v", spec.Key(), ErrInvalid, ranges)
	}
	if status := readReport(svc).endpoints; spec.Scope == Internal && len(status.Addrs()) > 0 && status.Select(lbendpoint.Private, "").Len() == 0 {
		p.note(NoteUnchecked, "the scope is Internal, but %s is in no private range; see that the Service has the rendered annotations", status)
	}
	if slices.ContainsFunc(spec.Ports, func(port Port) bool { return port.TLS != nil && (port.TLS.Route != nil || port.TLS.Managed) }) && !spec.Gates.Reachable {
		p.note(NoteUnchecked, "routes and certificates that you applied are not looked at; the reachable gate waits for a handshake")
	}
	if len(spec.Ports) == 0 { // The gates need them.
		spec.Ports, err = sourcePorts(Spec{Adopt: true}, svc)
	}
	return err
}
