package expose

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbkit/lbkit/internal/controllerevents"
)

// Pass is one go at an exposure, for metrics; see [Options].OnPass. A call that
// waits makes several.
type Pass struct {
	Namespace, Name string
	// Deleting tells a deletion's pass from one that exposes, and Deleted marks its last.
	Deleting, Deleted bool
	// Status is what the pass found. It has no State if the pass failed before it
	// looked, and after Prepare. Its Changes are this pass's alone.
	Status Status
	// Changed reports that the state, reason or endpoint is not what this Client
	// last saw, or that it has not seen the exposure for an hour.
	Changed  bool
	Err      error
	Duration time.Duration
}

// told is what was last passed on about an exposure.
type told struct{ state, failure string }

// The API server's limits for an event.
const maxAction, maxNote = 128, 1024

// passed tells the caller's hooks of a pass that began at start. uid is the Service's, if any.
func (c *call) passed(ctx context.Context, pass Pass, service string, uid types.UID, start time.Time) {
	if c.opts.OnPass == nil && c.opts.Events == nil {
		return
	}
	pass.Duration, c.subject = c.opts.Clock.Since(start), Mark{c.opts.Owner, pass.Namespace, pass.Name}
	pass.Status.Changes = c.newChanges()
	var refused bool
	c.trace(func(t *trace) {
		if state := pass.state(); state != "" {
			pass.Changed, t.told.state = state != t.told.state, state
		}
		if pass.Err == nil {
			t.told.failure = ""
		} else if ctx.Err() == nil && !errors.Is(pass.Err, ErrTransient) {
			// A cloud's message has a new request ID each time, so only its start counts.
			failure := clip(pass.Err.Error(), maxAction)
			refused, t.told.failure = failure != t.told.failure, failure
		}
	})
	if c.opts.Events != nil && pass.Namespace != "" && service != "" {
		c.emit(&corev1.ObjectReference{APIVersion: "v1", Kind: string(KindService), Namespace: pass.Namespace, Name: service, UID: uid}, pass, refused)
	}
	if c.opts.OnPass != nil {
		c.opts.OnPass(pass)
	}
}

// exposed is passed for a pass that had a plan.
func (c *call) exposed(ctx context.Context, spec Spec, p plan, status Status, err error, start time.Time) {
	var uid types.UID
	if svc, ok := p.from.front().(*corev1.Service); ok {
		uid = svc.UID
	} else if obj := p.from.live[frontKey(KindService, spec.Namespace, spec.Name)]; obj != nil {
		uid = obj.GetUID()
	}
	c.passed(ctx, Pass{Namespace: spec.Namespace, Name: spec.Name, Status: status, Err: err}, spec.serviceName(), uid, start)
}

// removed is passed for a deletion.
func (d *remover) removed(ctx context.Context, removal Removal, err error, start time.Time) {
	pass := Pass{Namespace: d.mark.Namespace, Name: d.mark.Name, Deleting: true, Deleted: removal.Done, Err: err}
	if err == nil && !removal.Done {
		pass.Status = Status{}.in(StatePending, ReasonDeleting, "waiting %s", removal.Waiting)
	}
	d.passed(ctx, pass, d.mark.Name, d.uid, start)
}

func (p Pass) state() string {
	switch {
	case p.Deleted:
		return "deleted"
	case p.Status.State == "" || p.Err != nil:
		return ""
	}
	return string(p.Status.State) + " " + string(p.Status.Reason) + " " + p.Status.Endpoint.String()
}

// emit makes each action distinct, since a recorder folds events that differ only in their note.
func (c *call) emit(service *corev1.ObjectReference, p Pass, refused bool) {
	event := func(kind, reason, action, note string) {
		c.opts.Events.Eventf(service, nil, kind, controllerevents.Own+reason, clip(printable(action), maxAction), "%s", clip(printable(note), maxNote))
	}
	for _, change := range p.Status.Changes {
		what := string(change.Action) + " " + string(change.Kind) + " " + change.Name
		event(corev1.EventTypeNormal, "Changed", what, what+change.Impact.suffix())
	}
	switch s := p.Status; {
	case refused:
		event(corev1.EventTypeWarning, "Error", p.Err.Error(), p.Err.Error())
	case !p.Changed:
	case p.Deleted:
		event(corev1.EventTypeNormal, "Deleted", "delete", "nothing is left but what was to be kept")
	case s.Ready:
		event(corev1.EventTypeNormal, "Ready", p.state(), "ready at "+s.Endpoint.String())
	case s.State == StateFailed:
		event(corev1.EventTypeWarning, "Failed", p.state(), s.String())
	default:
		event(corev1.EventTypeNormal, "Waiting", p.state(), cmp.Or(s.Message, s.String()))
	}
}

func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
