package stages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/kube"
	"github.com/lbkit/lbkit/internal/retry"
)

// Status says where a change stands. The public packages each have a type that
// it converts to.
type Status struct {
	Stage        string
	Back         bool
	Waiting      string
	Done         bool
	RequeueAfter time.Duration
}

// String returns the status as one line for people.
func (s Status) String() string {
	switch {
	case s.Done && s.Back:
		return "rolled back"
	case s.Done:
		return "done"
	}
	line := cmp.Or(s.Stage, "not begun")
	if s.Back && s.Stage != "" {
		line = "reverting " + line
	}
	if s.Waiting != "" {
		line += ": " + s.Waiting
	}
	return line
}

// Run steps until no stage is left, a gate fails or ctx ends, and rides out
// temporary failures. It calls progress with each new status.
func (m *Machine) Run(ctx context.Context, progress func(Status)) error {
	last := Status{Back: m.Back}
	m.onStage = func(status Status) {
		if status != last {
			progress(status)
		}
		last = status
	}
	for {
		status, err := m.Step(ctx)
		pause := m.Interval
		switch {
		case err == nil:
			m.onStage(status)
		case ctx.Err() != nil: // The last status says more than a call cut short.
		case m.transient(err):
			if asked, ok := errors.AsType[*expose.RetryError](err); ok {
				pause = max(pause, asked.After)
			}
			m.onStage(Status{Stage: cmp.Or(status.Stage, last.Stage), Back: m.Back, Waiting: err.Error(), RequeueAfter: pause})
		default:
			return err
		}
		if last.Done {
			return nil
		}
		select {
		case <-ctx.Done():
		case <-m.Clock.After(pause):
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%s stopped at %q: %w", m.Subject, last, ctx.Err())
		}
	}
}

// transient reports whether the same call may well succeed later.
func (m *Machine) transient(err error) bool {
	if _, theirs := errors.AsType[CallbackError](err); theirs || m.Halts(err) {
		return false
	}
	// Run need have no deadline, so a fault of the kubeconfig must end it.
	return errors.Is(err, expose.ErrTransient) || kube.IsTransient(retry.Cause(err)) && !retry.NoSuchHost(err)
}
