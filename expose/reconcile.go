package expose

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/lbendpoint"
)

const (
	// races is how often one call starts over after losing a conditional write. The
	// usual winner is the controller, writing a finalizer and then a status.
	races = 5
	// resyncPolls is how many poll intervals Ensure waits for an address before it
	// looks at the pods and the cloud again.
	resyncPolls = 12
)

// Plan returns what [Client.Reconcile] would write, and writes nothing. It refuses
// what Reconcile would refuse, but needs no consent.
func (c *Client) Plan(ctx context.Context, spec Spec, opts ...CallOption) (Plan, error) {
	_, plan, err := c.begin(opts).plan(ctx, spec, false)
	return plan.Plan, err
}

// Reconcile takes the exposure as far towards the Spec as it goes now, and removes
// what the Spec has dropped. It never waits for the load balancer: a state is no
// error, and Status.RequeueAfter says when to call again. With nothing to change
// it writes nothing.
//
// A change worse than [InPlace] needs [Allow]. Without it the error is a
// [*PlanError] and nothing is written. After any error Status.Changes still lists
// what was written.
func (c *Client) Reconcile(ctx context.Context, spec Spec, opts ...CallOption) (Status, error) {
	call := c.begin(opts)
	_, status, err := call.reconcile(ctx, spec)
	return call.result(status), err
}

// Ensure calls [Client.Reconcile] until the exposure is ready, retrying what is
// transient. A controller's error does not end it, since controllers keep trying:
// give ctx a deadline. The error then quotes the last status, which is returned too.
func (c *Client) Ensure(ctx context.Context, spec Spec, opts ...CallOption) (Status, error) {
	call := c.begin(opts)
	last := Status{State: StatePending, Reason: ReasonAbsent, Message: "nothing was observed yet"}
	for failures, rounds := 0, 0; ; {
		status, err := call.advance(ctx, spec)
		if status.State != "" {
			last = status
		}
		switch {
		case err != nil:
			failures++
			err = call.retry(ctx, err, failures-1)
		case status.Ready:
			return call.result(status), nil
		default:
			failures, rounds = 0, rounds+1
			err = c.sleep(ctx, c.backoff(rounds-1))
		}
		if err != nil {
			last.Ready = false
			return call.result(last), unfinished(ctx, err, spec.Key(), last)
		}
	}
}

// advance reconciles once and, if there is no address yet, waits a while for one.
func (c *call) advance(ctx context.Context, spec Spec) (Status, error) {
	p, status, err := c.reconcile(ctx, spec)
	if err != nil || status.State == StateAssigned || status.Reason == ReasonDeleting {
		return status, err
	}
	w := waiter{call: c, key: frontKey(c.traits().Front, spec.Namespace, spec.Name), health: spec.Gates.Healthy, patience: resyncPolls * c.opts.PollInterval}
	seen, err := w.await(ctx, sighting{p.front, p.status, p.view})
	seen.status.Checks = status.Checks
	if err != nil || seen.status.State != StateAssigned {
		return seen.status, err
	}
	if seen.object.GetAnnotations()[keyDigest] != p.front.GetAnnotations()[keyDigest] {
		seen.status.hold(ReasonIncomplete, "another caller has changed %s", w.key)
		return seen.status, nil
	}
	p.front, p.live[w.key], p.status, p.view = seen.object, seen.object, seen.status, seen.view
	if err := p.findNames(ctx); err != nil {
		return seen.status, err
	}
	return p.finish(ctx)
}

func (c *call) reconcile(ctx context.Context, spec Spec) (p *pass, status Status, err error) {
	for attempt := range races {
		var plan fullPlan
		p, plan, err = c.plan(ctx, spec, attempt == 0 && c.opts.Cache != nil)
		if p != nil && p.cached && (err != nil || plan.writes) && !errors.Is(err, ErrTransient) && !errors.Is(err, ErrPermission) {
			// Neither a write nor a refusal may rest on a cache that lags.
			p, plan, err = c.plan(ctx, spec, false)
		}
		if err == nil {
			status, err = p.execute(ctx, plan)
		}
		if !errors.Is(err, errRace) {
			break
		}
	}
	if err != nil {
		status.Ready = false
	}
	return p, status, err
}

// fullPlan is a Plan with the deletions that it stands for.
type fullPlan struct {
	Plan
	names   []Name
	objects map[objectKey]Object
	// writes reports whether anything is to be written now, not only once assigned.
	writes bool
}

func (c *call) plan(ctx context.Context, spec Spec, cached bool) (p *pass, plan fullPlan, err error) {
	if p, err = c.newPass(spec, true); err != nil {
		return nil, plan, err
	}
	p.cached = cached
	err = inOrder(
		func() error { return p.readLive(ctx) },
		func() error { return p.resolve(ctx) },
		p.validate,
		func() error { return p.readPodsAndCloud(ctx) },
		func() error { return p.checkHolders(ctx) },
		func() error { return p.observe(ctx) },
		func() error { return p.planObjects(ctx) },
		func() (err error) { plan.names, err = p.droppedNames(ctx); return err },
		func() (err error) { plan.objects, err = p.droppedObjects(ctx); return err },
		func() error { return p.summarise(&plan) },
	)
	return p, plan, err
}

func (p *pass) readPodsAndCloud(ctx context.Context) error {
	var checks []healthprobe.Result // planCloud reads p.in meanwhile.
	err := together(
		func() (err error) { checks, err = p.checks(ctx, p.in.Spec); return err },
		func() error { return p.planCloud(ctx) },
	)
	p.in.Checks = checks
	keepLiveChecks(p.in, p.inv.Checks)
	return err
}

// observe looks at the front object as it was last read or written.
func (p *pass) observe(ctx context.Context) error {
	seen, err := p.look(ctx, p.front, p.in.Spec.Gates.Healthy)
	p.status, p.view = seen.status, seen.view
	return err
}

// summarise lists the pass's changes in the order in which they will be made.
func (p *pass) summarise(plan *fullPlan) error {
	changes := p.cloudChanges()
	for _, name := range plan.names {
		change, _ := NameChange{Name: name, Mark: p.mark}.describe()
		change.Impact = Disruptive
		changes = append(changes, change)
	}
	var late []Change
	for _, d := range p.desired {
		if d.change != nil && d.late() {
			late = append(late, *d.change)
		} else if d.change != nil {
			changes = append(changes, *d.change)
		}
	}
	for _, key := range sortedKeys(plan.objects) {
		change := deletion(key)
		change.Impact = dropImpact(key)
		changes = append(changes, change)
	}
	plan.writes = len(changes) > 0
	assigned := p.status.State == StateAssigned
	names, err := p.nameChanges(assigned && Plan{Changes: changes}.Impact() < ChangesAddress && len(p.addressSteps) == 0)
	changes = slices.Concat(changes, names, late)
	for _, cert := range p.retired {
		changes = append(changes, Change{Action: ActionDelete, Kind: KindCertificate, Name: cert.Name})
	}
	plan.writes = plan.writes || assigned && len(changes) > 0
	plan.Plan = Plan{Changes: append([]Change{}, changes...), Checks: p.rendered.Checks, Notes: p.notes}
	return err
}

// execute makes the planned writes, in an order in which it can die anywhere: the
// inventory lists a thing before it is made and until it is gone.
func (p *pass) execute(ctx context.Context, plan fullPlan) (Status, error) {
	for _, d := range p.desired {
		if obj := p.live[d.key]; obj != nil && obj.GetDeletionTimestamp() != nil {
			status := Status{}.in(StatePending, ReasonDeleting, "%s is being deleted, and is made anew once it is gone", d.key)
			p.tell(Progress{Status: &status})
			return status, nil
		}
	}
	before := p.front
	err := inOrder(
		func() error { return p.consent(plan.Plan) },
		func() error { return p.prepare(ctx) },
		func() error { return p.deleteNames(ctx, p.mark, plan.names) },
		func() error { return p.applyAll(ctx, len(p.cloudChanges()) > 0) },
		func() error { return p.prune(ctx, plan.objects) },
		func() error {
			if before == nil { // What was just created has no events yet.
				p.status = Observe(p.observation(p.front, nil))
				if p.status.State != StateAssigned {
					return nil
				}
			} else if p.front == before {
				return nil
			}
			return p.observe(ctx)
		},
	)
	if err != nil {
		return Status{}, err
	}
	return p.finish(ctx)
}

// applyAll applies all but the late objects, rendering them anew if asked.
func (p *pass) applyAll(ctx context.Context, again bool) error {
	if again {
		if err := p.planObjects(ctx); err != nil {
			return err
		}
	}
	for _, d := range p.desired {
		if d.late() {
			continue
		}
		if err := p.apply(ctx, d); err != nil {
			return err
		}
	}
	return nil
}

// prune deletes dropped objects, then takes them out of the inventory.
func (p *pass) prune(ctx context.Context, dropped map[objectKey]Object) error {
	if containsAll(p.renderedKeys(), p.inv.Objects) {
		return nil
	}
	for _, key := range sortedKeys(dropped) {
		if err := p.deleteObject(ctx, key, dropped[key]); err != nil {
			return err
		}
	}
	p.inv.Objects = nil
	return p.applyAll(ctx, true)
}

// finish does what had to wait for the address, if there is one now.
func (p *pass) finish(ctx context.Context) (Status, error) {
	s := p.status
	s.Checks = p.rendered.Checks
	if s.State == StateAssigned {
		if addrs := p.recordAddrs(); len(addrs) > 0 {
			s.Addrs = slices.Clone(addrs)
		}
		listed := p.certificateIDs()
		err := inOrder(
			func() error { return p.name(ctx, &s) },
			func() error { return p.publish(ctx) },
			func() error { return p.awaitCertificates(ctx, &s) },
			func() error { return p.releaseDoubles(ctx) },
			func() error { return p.deleteRetired(ctx, &s) },
			func() error {
				if slices.Equal(p.certificateIDs(), listed) || len(p.desired) == 0 {
					return nil
				}
				return p.applyAll(ctx, true)
			},
		)
		if err != nil {
			s.hold(ReasonIncomplete, "%s is assigned, but the steps after that are not done", s.Endpoints)
			return s, err
		}
		p.gates(ctx, &s)
		if slices.ContainsFunc(p.in.Checks, unsettled) {
			s.RequeueAfter = requeueSoon
		}
	}
	p.tell(Progress{Status: &s})
	return s, nil
}

// name makes the requested name the status's endpoint.
func (p *pass) name(ctx context.Context, s *Status) error {
	name := p.in.requestedName()
	if p.in.Spec.label() != "" && len(p.in.Prepared.Addresses) == 0 {
		fqdn, err := p.findLabel(ctx, s.Addrs)
		if err != nil {
			return err
		}
		if fqdn == "" {
			s.hold(ReasonNamePending, "waiting for the controller to label %s", s.Endpoints)
		} else if !name.IsValid() {
			if name, err = lbendpoint.Parse(fqdn); err != nil {
				return fmt.Errorf("the label's name: %w", err)
			}
		}
	}
	if name.IsValid() {
		s.Endpoint = name
	}
	return nil
}

// awaitCertificates asks cert-manager, now that the names exist, and holds the
// status until it and the cloud have issued what they were asked for.
func (p *pass) awaitCertificates(ctx context.Context, s *Status) error {
	awaiter, awaits := p.provider.Target.(Awaiter)
	for _, d := range p.desired {
		if d.late() {
			if err := p.apply(ctx, d); err != nil {
				return err
			}
			awaitIssue(d.key, p.live[d.key], s)
		} else if awaits && d.key.Kind != string(KindService) {
			if what := awaiter.Awaiting(p.live[d.key]); what != "" {
				s.hold(ReasonCertificatePending, "%s", what)
			}
		}
	}
	return nil
}
