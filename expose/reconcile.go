package expose

import (
	"cmp"
	"context"
	"errors"

	"github.com/lbkit/lbkit/internal/kube"
	"github.com/lbkit/lbkit/internal/pace"
)

// races is how often one call starts over after losing a conditional write. The
// usual winner is the controller, writing a finalizer and then a status.
const races = 5

// Plan returns what [Client.Reconcile] would write, and writes nothing. It refuses
// what Reconcile would refuse, but needs no consent. It sends the objects that
// would change to the API server as dry runs.
//
// For a Spec with InstalledAs it returns what [Client.Prepare] and [Client.Publish]
// would write, and notes what the installed Service lacks.
func (c *Client) Plan(ctx context.Context, spec Spec, opts ...CallOption) (Plan, error) {
	call := c.begin(opts)
	if spec.InstalledAs != "" {
		return call.previewInstalled(ctx, spec)
	}
	p, err := call.plan(ctx, spec, false)
	if err == nil && (p.summary(nil).Impact() < NeedsRecreate || p.rewritten != nil) {
		switch err = call.rehearse(ctx, p); {
		case kube.IsUnauthorised(err):
			call.note(NoteForbidden, "a dry run is not allowed, so the API server was not asked whether it takes the objects")
			err = nil
		case errors.Is(err, errRace): // A plan is of one moment, and is no worse for a write that follows it.
			call.note(NoteUnchecked, "an object changed during the dry run, so the API server has not said whether it takes it")
			err = nil
		}
	}
	if err != nil {
		return Plan{}, err
	}
	return p.summary(call.notes), nil
}

// Reconcile takes the exposure as far towards the Spec as it goes now, and removes
// what the Spec has dropped. It does not wait for the load balancer, for DNS or for a
// long operation of the cloud: a state is no error, and Status.RequeueAfter says when
// to call again. If the cloud's request budget is spent, the error is a [*RetryError].
// With nothing to change it writes nothing.
//
// A change worse than [InPlace] needs [Allow]. Without it the error is a
// [*PlanError] and nothing is written. After any error Status.Changes still lists
// what was written.
func (c *Client) Reconcile(ctx context.Context, spec Spec, opts ...CallOption) (Status, error) {
	call, start := c.begin(opts), c.opts.Clock.Now()
	p, status, err := call.reconcile(pace.Hurry(ctx), spec)
	status, err = call.comeBack(ctx, p, status, err)
	call.exposed(ctx, spec, p, status, err, start)
	return call.result(status), err
}

// reconcile goes the whole way once: read, plan, consent, execute, finish.
func (c *call) reconcile(ctx context.Context, spec Spec) (p plan, status Status, err error) {
	c.subject = Mark{c.opts.Owner, spec.Namespace, spec.Name}
	inherits := c.inheritUploads()
	for attempt := range races {
		fresh := attempt > 0 || inherits
		if !fresh {
			p, err = c.planCheaply(ctx, spec)
		}
		// Neither a write nor a refusal may rest on a cache that lags, or on a shared read.
		if fresh || (p.from.cached || c.stale) && (err != nil || p.writes()) && !errors.Is(err, ErrTransient) && !errors.Is(err, ErrPermission) {
			c.stale = false
			c.outdate()
			p, err = c.plan(ctx, spec, false)
		}
		if err == nil {
			p, status, err = c.realise(ctx, p)
		}
		if !errors.Is(err, errRace) && (!c.stale || err == nil || errors.Is(err, ErrTransient)) {
			break
		}
	}
	if failure := c.leaveWord(ctx); failure != nil && (err == nil || pace.IsLater(err)) {
		err = failure
	}
	status.Ready = status.Ready && err == nil
	c.bequeathUploads()
	return p, status, err
}

// plan reads an exposure and plans it. It writes nothing.
func (c *call) plan(ctx context.Context, spec Spec, cached bool) (plan, error) {
	s, err := c.read(ctx, spec, cached)
	if err != nil {
		return plan{from: s}, err
	}
	if s.checksForAll != nil {
		// They are a precaution, so they are not worth a disruption or a refusal.
		loose := s
		loose.in.Checks = s.checksForAll
		if p, err := c.planFrom(ctx, loose); err == nil && p.summary(nil).Impact() == InPlace {
			return p, nil
		}
	}
	return c.planFrom(ctx, s)
}

// planFrom runs the planners. Only rendering tells which objects there are to
// read, and only their changes whether the neighbours matter, so those reads come
// between them.
func (c *call) planFrom(ctx context.Context, s snapshot) (plan, error) {
	s, err := c.readValidation(ctx, s)
	if err != nil {
		return plan{from: s}, err
	}
	p, err := planCloud(s)
	if err == nil && !s.installed {
		if p.rendered, err = render(s.target, p.in, s.needs); err == nil {
			p.from, err = c.readObjects(ctx, s, p.rendered.keys())
		}
	}
	if err == nil {
		p, err = planObjectRounds(p)
	}
	if err == nil && len(p.steps[roundObjects]) > 0 {
		p.from, err = c.consult(ctx, p.from)
	}
	if err == nil {
		p.from, err = c.readSurroundings(ctx, p)
	}
	if err == nil {
		p, err = planRest(p)
	}
	c.addNotes(p.notes...)
	return p, err
}

// readSurroundings adds what only some changes need: who else is on the
// addresses, and what becomes of those that are given up.
func (c *call) readSurroundings(ctx context.Context, p plan) (_ snapshot, err error) {
	if p.from.neighbours == nil && needsNeighbours(p) {
		p.from.neighbours, err = c.services(ctx, p.in.Spec.Namespace)
	}
	if addrs := leftAddrs(p); err == nil && p.from.left == nil && len(addrs) > 0 {
		p.from.left, err = c.readLeft(ctx, addrs)
	}
	if err == nil && needsBindings(p) {
		return c.readBindings(ctx, p.from)
	}
	return p.from, err
}

// realise carries a plan out as far as it goes now.
func (c *call) realise(ctx context.Context, p plan) (_ plan, _ Status, err error) {
	if key, ok := p.deleting(); ok {
		status := Status{}.in(StatePending, ReasonDeleting, "%s is being deleted, and is made anew once it is gone", key)
		c.tell(Progress{Status: &status})
		return p, status, nil
	}
	if err := c.admit(ctx, p); err != nil {
		return p, Status{}, err
	}
	if p, err = c.carryOut(ctx, p, roundAddresses, roundFailed, roundAttachments, roundValidation); err != nil {
		return p, Status{}, err
	}
	if p.unissued() != "" {
		status, err := c.awaitIssuance(ctx, p)
		return p, status, err
	}
	p, err = c.carryOut(ctx, p, roundFormerNames, roundObjects, roundFormerObjects, roundInventory)
	if err = cmp.Or(err, p.rewritten); err != nil {
		return p, Status{}, err
	}
	c.standing = standingOf(p.from)
	status, err := c.finish(ctx, p)
	return p, status, err
}

// admit refuses a plan that comes too late, lacks consent, or would not be stored as it is.
func (c *call) admit(ctx context.Context, p plan) error {
	if err := checkOvertaken(p, c.standing); err != nil {
		return err
	}
	refusal := c.consent(p.summary(c.notes))
	if refusal != nil && p.rewritten == nil { // Consent would not help against a webhook, so that is named first.
		return refusal
	}
	return cmp.Or(c.rehearse(ctx, p), refusal)
}

// carryOut executes rounds of a plan. After each it plans again from what was
// made, so that no placeholder is ever written, and consent covers the real steps.
func (c *call) carryOut(ctx context.Context, p plan, rounds ...round) (plan, error) {
	for _, r := range rounds {
		if len(p.steps[r]) == 0 {
			continue
		}
		s, err := c.advance(ctx, p.from, p.steps[r])
		if err == nil && r == roundObjects && s.front() != p.from.front() {
			s, err = c.observeWritten(ctx, s, p.from.front() == nil)
		}
		if r == roundNames && (err == nil || c.hasWritten()) { // Some may be written though others are not.
			err = cmp.Or(err, c.confirmNames(pace.Patiently(ctx), s, p.steps[r]))
		}
		if err == nil {
			p, err = c.planFrom(ctx, s)
		}
		if err != nil {
			return p, err
		}
	}
	return p, nil
}

// advance executes steps, and returns the snapshot as they leave it.
func (c *call) advance(ctx context.Context, s snapshot, steps []step) (snapshot, error) {
	for _, st := range steps {
		c.standing.sending(st)
		c.tried.sending(st)
	}
	outcomes, err := c.execute(ctx, steps...)
	for _, o := range outcomes { // Some may have succeeded though others failed.
		c.tried.sent(o)
	}
	if err != nil {
		return s, err
	}
	for i, st := range steps {
		s = s.after(st, outcomes[i])
		c.standing.sent(st, outcomes[i])
	}
	return s, nil
}

func (c *call) observeWritten(ctx context.Context, s snapshot, created bool) (snapshot, error) {
	if created { // It has no events yet.
		if s.seen.status = Observe(c.observation(s.front(), nil)); !s.assigned() {
			return s, nil
		}
	}
	return c.observe(ctx, s)
}
