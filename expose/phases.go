package expose

import (
	"cmp"
	"context"
	"errors"
)

// Prepare makes what the Spec needs in the cloud, and nothing in the cluster. It
// is the first step for a Service that something else installs:
//
//	Prepare, Render, install, Wait, Publish
//
// No Service need exist, and the Spec need not say which pods it exposes. It
// needs to read only the Secrets that the Spec names. Changing a DNS label needs [Allow].
// Until a managed certificate is issued it fails with [ErrTransient].
func (c *Client) Prepare(ctx context.Context, spec Spec, opts ...CallOption) (Prepared, error) {
	call, start := c.begin(opts), c.opts.Clock.Now()
	p, err := call.planInstalled(ctx, spec)
	if err == nil {
		err = call.consent(Plan{Changes: changesOf(p.steps[:roundFormerNames]...), Notes: p.notes})
	}
	if err == nil {
		p, err = call.carryOut(ctx, p, roundAddresses, roundFailed, roundAttachments, roundValidation)
	}
	if err == nil {
		err = p.needIssued()
	}
	if call.exposed(ctx, spec, p, Status{}, err, start); err != nil {
		return Prepared{}, err
	}
	return p.in.Prepared, nil
}

// planInstalled reads and plans the cloud's part alone.
func (c *call) planInstalled(ctx context.Context, spec Spec) (plan, error) {
	s, err := c.blank(spec, false)
	if err != nil {
		return plan{}, err
	}
	s.installed = true
	alone := s.in.Spec // It is completed as far as that needs no Service.
	alone.From, alone.Adopt = "", false
	if in, err := complete(alone, nil); err == nil {
		s.in.Spec.Ports = in.Spec.Ports
	}
	if s.needs, err = c.validate(s.in); err != nil && s.target != nil {
		s.needs, err = c.validateInCluster(ctx, spec, s, err)
	}
	if err != nil {
		return plan{}, err
	}
	if s, err = c.readCloud(ctx, s); err != nil {
		return plan{}, err
	}
	if len(loansOf(s)) > 0 || s.labels && s.in.Spec.DNS != nil && s.in.Spec.DNS.Label != nil { // What is live goes on.
		if s.seen.object, err = c.get(ctx, s.frontKey(), false); ifTransient(err) != nil {
			return plan{}, err
		}
	}
	return c.planFrom(ctx, s)
}

// validateInCluster looks again at a Spec that is refused by itself. What is live may go
// on, and a source Service may have what the Spec refers to. The refusal stands if the
// cluster cannot be read, which Prepare does not otherwise need.
func (c *call) validateInCluster(ctx context.Context, spec Spec, s snapshot, refusal error) (Needs, error) {
	in := s.in
	in.Spec, _ = spec.normalised(false) // It is valid, and has its ports as they were given.
	err := inOrder(
		func() (err error) {
			in.Live, err = c.service(ctx, spec.Namespace, spec.serviceName(), false)
			return err
		},
		func() (err error) { in.Front, err = c.get(ctx, s.frontKey(), false); return err },
		func() (err error) { in, err = c.complete(ctx, in, false); return err },
	)
	if err != nil {
		return Needs{}, cmp.Or(ifTransient(err), refusal)
	}
	if in.Front == nil { // Nothing is live, though a Service may wait for its Ingress.
		in.Live = nil
	}
	return c.validate(in)
}

// Resolve is [Resolve] against the cluster's Services and pods. Where no pod or
// workload exists yet, each port that has no Check of its own gets a TCP check.
func (c *Client) Resolve(ctx context.Context, spec Spec, opts ...CallOption) (Input, error) {
	return c.begin(opts).resolve(ctx, spec)
}

func (c *call) resolve(ctx context.Context, spec Spec) (Input, error) {
	s, err := c.blank(spec, true)
	if err != nil {
		return Input{}, err
	}
	err = inOrder(
		func() (err error) {
			s.in.Live, err = c.service(ctx, spec.Namespace, spec.serviceName(), false)
			return err
		},
		func() (err error) { s.in, err = c.complete(ctx, s.in, false); return err },
		func() (err error) { s.in.Checks, err = c.checksToRender(ctx, s.in.Spec); return err },
	)
	if err != nil {
		return Input{}, err
	}
	return s.in, nil
}

// Render is [Client.Resolve] and then [Render], with what [Client.Prepare]
// returned. It writes nothing. Like Reconcile, it does not give a live Service
// the check of one pod while the others disagree. With InstalledAs it reads no pods;
// see [PodTemplate].
func (c *Client) Render(ctx context.Context, spec Spec, prepared Prepared, opts ...CallOption) (Rendered, error) {
	call := c.begin(opts)
	in, err := call.resolve(ctx, spec)
	if err != nil {
		return Rendered{}, err
	}
	inv, err := readInventory(in.Live)
	if err != nil {
		return Rendered{}, err
	}
	keepLiveChecks(in, inv.Checks)
	in.Prepared = prepared
	if kind := c.traits().Front; kind != KindService {
		// A caller that only renders need not be allowed to read it.
		in.Front, err = c.get(ctx, frontKey(kind, spec.Namespace, spec.Name), false)
		if err != nil && !errors.Is(err, ErrPermission) && !errors.Is(err, ErrUnsupported) {
			return Rendered{}, err
		}
	}
	return call.renderInstalled(in)
}
