package expose

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbkit/lbkit/internal/fielddiff"
	"github.com/lbkit/lbkit/internal/pace"
)

// Every look costs requests, and what has not come for an hour will hardly come in
// the next five seconds. So each pause is a part of the time waited so far.

const (
	// requeuePropagation is the first pause for a change of records, which takes about a minute.
	requeuePropagation = 20 * time.Second
	requeueLongest     = 10 * time.Minute
	// slowestPolls bounds the pauses of a call that waits, in poll intervals.
	slowestPolls = 60
)

// comeBack ends a Reconcile: it turns a wait that the call gave up into a status, and
// says when to call again.
func (c *call) comeBack(ctx context.Context, p plan, s Status, err error) (Status, error) {
	later, _ := errors.AsType[*pace.Later](err)
	switch {
	case later != nil && later.Cause == pace.Quota:
		err = &RetryError{After: later.After, Err: errors.New(later.Error())}
	case later != nil:
		s, err = waitingFor(later, p, s), nil
		s.RequeueAfter = c.requeue(ctx, firstPause(later), time.Time{})
		c.tell(Progress{Status: &s})
	case err == nil:
		since := lastProgress(slices.Collect(maps.Values(p.from.live))...)
		if s.State == StateAssigned && p.from.newestPod.After(since) { // Checks and gates wait for pods.
			since = p.from.newestPod
		}
		s.RequeueAfter = c.requeue(ctx, s.RequeueAfter, since)
	}
	if asked, ok := errors.AsType[*RetryError](err); ok && asked.After > 0 {
		s.RequeueAfter = asked.After
	} else if errors.Is(err, ErrTransient) {
		s.RequeueAfter = requeueSoon
	}
	if awaitsCloud(s) && (later == nil || later.Cause != pace.Quota) {
		c.outdate()
	}
	return s, err
}

// waitingFor returns the status of a pass that ended at a wait.
func waitingFor(later *pace.Later, p plan, s Status) Status {
	if s.State == "" {
		s = p.from.seen.status
		s.Checks = p.rendered.Checks
	}
	reason := ReasonIncomplete
	if later.Cause == pace.Propagation {
		reason = ReasonNamePending
	} else if s.State != StateAssigned {
		reason = ReasonProvisioning
	}
	if s.State != StateAssigned {
		s.State = StatePending
	}
	s.Ready, s.Reason, s.Message = false, reason, later.Error()
	return s
}

func firstPause(later *pace.Later) time.Duration {
	if later.Cause == pace.Propagation {
		return requeuePropagation
	}
	return max(later.After, requeueSoon)
}

// comeBack is the same for a ReconcileDelete.
func (d *remover) comeBack(ctx context.Context, r Removal, err error) (Removal, error) {
	later, _ := errors.AsType[*pace.Later](err)
	switch asked, _ := errors.AsType[*RetryError](err); {
	case later != nil && later.Cause == pace.Quota:
		r.Waiting, r.RequeueAfter, err = "for "+later.For, later.After, nil
	case later != nil:
		r.Waiting, r.RequeueAfter, err = "for "+later.For, d.requeue(ctx, firstPause(later), time.Time{}), nil
	case asked != nil:
		r.RequeueAfter = max(r.RequeueAfter, asked.After)
	case err == nil:
		var since time.Time
		if d.front != nil && d.front.GetDeletionTimestamp() != nil {
			since = d.front.GetDeletionTimestamp().Time
		}
		r.RequeueAfter = d.requeue(ctx, r.RequeueAfter, since)
	}
	return r, err
}

// requeue lengthens the first pause of a wait to half of its age. That is read from
// since, a time by the API server's clock, unless this Client saw the wait begin later
// or there is no such time.
func (c *call) requeue(ctx context.Context, first time.Duration, since time.Time) time.Duration {
	now := c.opts.Clock.Now()
	t := c.trace(func(t *trace) {
		if t.settled || len(c.changes) > 0 || since.IsZero() && t.since.IsZero() {
			t.since = now
		}
		t.settled = first == 0
	})
	if first == 0 {
		return 0
	}
	age := 2 * requeueLongest
	if !t.since.IsZero() {
		age = min(age, now.Sub(t.since))
	}
	if !since.IsZero() && age/2 > first {
		serverNow, err := c.serverClock.Now(ctx, c.kube, c.opts.Clock)
		if err != nil {
			return first
		}
		age = min(age, serverNow.Sub(since))
	}
	return max(first, (age / 2).Truncate(time.Second))
}

// lastProgress returns when lbkit last wrote one of the objects, or a controller its status.
func lastProgress(objects ...Object) (last time.Time) {
	note := func(t *metav1.Time) {
		if t != nil && t.After(last) {
			last = t.Time
		}
	}
	for _, obj := range objects {
		if obj == nil {
			continue
		}
		note(new(obj.GetCreationTimestamp()))
		note(obj.GetDeletionTimestamp())
		for _, entry := range obj.GetManagedFields() {
			if entry.Subresource != "" || strings.HasPrefix(entry.Manager, fielddiff.Manager("")) {
				note(entry.Time)
			}
		}
	}
	return last
}

// awaiting is what a call that stays has been waiting for, and since when.
type awaiting struct {
	what  string
	since time.Time
}

// slowed returns the pause of a call that stays and waits: the least one, or an
// eighth of the time that it has waited for the same thing. It leaves room for
// another look before the deadline.
func (c *call) slowed(ctx context.Context, what string, least time.Duration) time.Duration {
	if what != c.awaiting.what || c.awaiting.since.IsZero() {
		c.awaiting = awaiting{what, c.opts.Clock.Now()}
	}
	pause := min(c.opts.Clock.Since(c.awaiting.since)/8, slowestPolls*c.opts.PollInterval)
	if deadline, ok := ctx.Deadline(); ok {
		pause = min(pause, time.Until(deadline)/2)
	}
	return max(pause, least)
}
