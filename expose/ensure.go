package expose

import "context"

// resyncPolls is how many poll intervals Ensure waits for an address before it
// looks at the pods and the cloud again.
const resyncPolls = 12

// Ensure calls [Client.Reconcile] until the exposure is ready, retrying what is
// transient. A controller's error does not end it, since controllers keep trying:
// give ctx a deadline. The error then quotes the last status, which is returned too.
//
// If another caller applies a different Spec meanwhile, that one stands, and Ensure
// ends with [ErrConflict].
func (c *Client) Ensure(ctx context.Context, spec Spec, opts ...CallOption) (Status, error) {
	call := c.begin(opts)
	last := Status{State: StatePending, Reason: ReasonAbsent, Message: "nothing was observed yet"}
	for failures, waits := 0, 0; ; {
		status, err := call.reconcileAndWait(ctx, spec)
		if status.State != "" {
			last = status
		}
		switch {
		case err != nil:
			failures++
			err = call.retry(ctx, err, failures-1)
		case status.Ready:
			return call.result(status), nil
		case watched(status):
			failures, waits = 0, waits+1
			err = c.sleep(ctx, c.backoff(waits-1))
		default:
			failures, waits = 0, waits+1
			err = c.sleep(ctx, call.slowed(ctx, string(status.Reason), c.backoff(waits-1)))
		}
		if err != nil {
			last.Ready = false
			return call.result(last), unfinished(ctx, err, spec.Key(), last)
		}
	}
}

// watched reports whether what the status waits for shows in the front object.
func watched(s Status) bool {
	return s.State != StateAssigned && s.Reason != ReasonDeleting && s.Reason != ReasonCertificatePending
}

// reconcileAndWait reconciles once and, if there is no address yet, waits a while for one.
func (c *call) reconcileAndWait(ctx context.Context, spec Spec) (Status, error) {
	start := c.opts.Clock.Now()
	p, status, err := c.reconcile(ctx, spec)
	if c.exposed(ctx, spec, p, status, err, start); err != nil || !watched(status) {
		return status, err
	}
	s := p.from
	patience := c.slowed(ctx, string(status.Reason), resyncPolls*c.opts.PollInterval)
	w := waiter{call: c, key: s.frontKey(), health: spec.Gates.Healthy, patience: patience}
	seen, err := w.await(ctx, s.seen)
	seen.status.Checks = status.Checks
	if err != nil || seen.status.State != StateAssigned {
		return seen.status, err
	}
	if digestOf(seen.object) != digestOf(s.front()) {
		seen.status.hold(ReasonIncomplete, "another caller has changed %s", w.key)
		return seen.status, nil
	}
	start, s = c.opts.Clock.Now(), s.withObject(w.key, seen.object)
	s.seen = seen
	if s.names, err = c.readNames(ctx, s.in.Spec); err == nil {
		p, err = c.planFrom(ctx, s)
	}
	if status = seen.status; err == nil {
		status, err = c.finish(ctx, p)
	}
	c.exposed(ctx, spec, p, status, err, start)
	return status, err
}
