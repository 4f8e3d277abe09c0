package expose

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// Prepare makes what the Spec needs in the cloud, and nothing in the cluster. It
// is the first step for a Service that something else installs:
//
//	Prepare, Render, install, Wait, Publish
//
// No Service need exist, and the Spec need not say which pods it exposes. It
// reads only the Secrets that the Spec names. Changing a DNS label needs [Allow].
func (c *Client) Prepare(ctx context.Context, spec Spec, opts ...Option) (Prepared, error) {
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
func (c *Client) Resolve(ctx context.Context, spec Spec) (Input, error) {
	p, err := c.begin(nil).newPass(spec, true)
	if err != nil {
		return Input{}, err
	}
	err = inOrder(
		func() (err error) { p.in.Live, err = c.service(ctx, spec.Namespace, spec.Name, false); return err },
		func() error { return p.resolve(ctx) },
		func() error { return p.readChecks(ctx) },
	)
	if err != nil {
		return Input{}, err
	}
	return p.in, nil
}

// Render is [Client.Resolve] and then [Render], with what [Client.Prepare]
// returned. It writes nothing.
func (c *Client) Render(ctx context.Context, spec Spec, prepared Prepared) (Rendered, error) {
	in, err := c.Resolve(ctx, spec)
	if err != nil {
		return Rendered{}, err
	}
	in.Prepared = prepared
	return Render(c.provider.Target, in)
}

// Publish is the last step for a Service that something else installed: it writes
// the Spec's DNS records, deletes certificates that were replaced, and looks at
// the gates once. Unless the load balancer is assigned, with the prepared
// addresses, it writes nothing and fails with [ErrTransient].
//
// It leaves names that the Spec no longer has; [Client.Delete] removes them.
func (c *Client) Publish(ctx context.Context, spec Spec, opts ...Option) (Status, error) {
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
		if mark := MarkFromTags(p.front.GetLabels()); mark != (Mark{}) && mark != p.in.Mark() {
			return Status{}, notOwned(key.String(), mark, "publish through its owner")
		}
		p.takePorts()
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

// takePorts gives the gates the live Service's ports, if the Spec lists none.
func (p *pass) takePorts() {
	if svc, ok := p.front.(*corev1.Service); ok && len(p.in.Spec.Ports) == 0 {
		p.in.Spec.Ports, _ = sourcePorts(Spec{Adopt: true}, svc)
	}
}
