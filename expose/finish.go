package expose

import (
	"cmp"
	"context"
	"slices"

	"github.com/lbkit/lbkit/lbendpoint"
)

// finish does what had to wait for the address, if there is one now.
func (c *call) finish(ctx context.Context, p plan) (Status, error) {
	s := withDrift(p.from, p.from.seen.status)
	s.Checks = p.rendered.Checks
	if s.State == StateAssigned {
		if addrs := recordAddrs(p.in, p.from.seen); len(addrs) > 0 {
			s.Addrs = slices.Clone(addrs)
		}
		if err := c.settle(ctx, p, &s); err != nil {
			s.hold(ReasonIncomplete, "%s is assigned, but the steps after that are not done", s.Endpoints)
			return s, err
		}
		gatekeeper{opts: c.opts, traits: p.from.traits(), in: p.in, seen: p.from.seen}.check(ctx, &s)
		c.addNotes(uncheckedNotes(p.in, s)...)
		if slices.ContainsFunc(p.in.Checks, unsettled) {
			s.RequeueAfter = requeueSoon
		}
	}
	c.tell(Progress{Status: &s})
	return s, nil
}

// uncheckedNotes says where Ready means less than the Spec may suggest.
func uncheckedNotes(in Input, s Status) (notes []Note) {
	if in.Spec.Gates.Resolvable && len(in.hosts()) == 0 && in.Spec.label() == "" {
		notes = append(notes, noteOf(NoteUnchecked, "gates.resolvable is set, but the spec has no name of its own to check"))
	}
	// It cannot be refused: a private network may be numbered from public ranges.
	if in.Spec.Scope == Internal && len(s.Endpoints.Addrs()) > 0 && s.Endpoints.Select(lbendpoint.Private, "").Len() == 0 {
		notes = append(notes, noteOf(NoteUnchecked, "the scope is Internal, but %s is in no private range; see that the target is this cluster's", s.Endpoints))
	}
	return notes
}

// settle writes the names and what needs them, and clears away what is replaced.
func (c *call) settle(ctx context.Context, p plan, s *Status) error {
	s.Endpoint = cmp.Or(p.in.requestedName(), s.Endpoint)
	if err := c.awaitLabel(ctx, p.in, s); err != nil {
		return err
	}
	if !c.mayTake(ctx, p, s) {
		return nil
	}
	p, err := c.carryOut(ctx, p, roundNames)
	if err == nil {
		err = c.propagated(ctx)
	}
	if err != nil {
		return err
	}
	if shown, err := c.awaitNames(ctx, p.from.names, s); err != nil || !shown {
		return err
	}
	if p, err = c.carryOut(ctx, p, roundLateObjects); err != nil {
		return err
	}
	awaitObjects(p, s)
	if p, err = c.clearDoubles(ctx, p); err != nil {
		return err
	}
	if p, err = c.carryOut(ctx, p, roundRetired, roundInventory); err != nil {
		return err
	}
	c.tidied()
	c.addNotes(awaitRetirement(p, s)...)
	return nil
}

// awaitNames holds the status until DNS shows the names, where the adapter has only
// asked for them. It reports whether it does.
func (c *call) awaitNames(ctx context.Context, names []Name, s *Status) (bool, error) {
	awaiter, ok := c.provider.Records.(NameAwaiter)
	if !ok {
		return true, nil
	}
	awaited, err := mapEach(names, func(name Name) (string, error) { return awaiter.AwaitingName(ctx, name) })
	if err != nil {
		return false, err
	}
	what := cmp.Or(awaited...)
	if what != "" {
		s.hold(ReasonNamePending, "%s", what)
	}
	return what == "", nil
}

// awaitObjects holds the status until cert-manager and the cloud have issued what
// they were asked for.
func awaitObjects(p plan, s *Status) {
	awaiter, awaits := p.from.target.(Awaiter)
	for _, key := range p.rendered.keys() {
		if obj := p.from.live[key]; isLate(key) {
			awaitIssue(key, obj, s)
		} else if awaits {
			if what := awaiter.Awaiting(obj); what != "" {
				s.hold(ReasonCertificatePending, "%s", what)
			}
		}
	}
}
