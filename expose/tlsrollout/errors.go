package tlsrollout

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/lbkit/lbkit/expose"
)

var (
	// ErrRefused means that the rollout cannot be done safely as it is
	// described. The message gives the way out.
	ErrRefused = errors.New("refused")
	// ErrNotYet is what a callback wraps to make the rollout wait and ask
	// again. Any other error from a gate halts it.
	ErrNotYet = errors.New("not yet")
	// ErrReversed means that another process turned the rollout around while
	// [Rollout.Run] or [Rollout.Rollback] was driving it.
	ErrReversed = errors.New("another process reversed the rollout")
)

// GateError reports that a gate failed and the rollout halted. The next step
// in the same direction applies the stage again and repeats the gate.
type GateError struct {
	// Stage is empty if the rollout had not begun.
	Stage string
	// Pod is "namespace/name", or empty if no one pod is at fault.
	Pod string
	Err error
}

func (e *GateError) Error() string {
	where := "before the first stage"
	if e.Stage != "" {
		where = fmt.Sprintf("in stage %q", e.Stage)
	}
	if e.Pod != "" {
		where += " at pod " + e.Pod
	}
	return fmt.Sprintf("halted %s: %v", where, e.Err)
}

// Unwrap returns the gate's own error.
func (e *GateError) Unwrap() error { return e.Err }

// waiting is an [ErrNotYet] that reads as its reason alone.
type waiting string

func (w waiting) Error() string { return string(w) }
func (waiting) Unwrap() error   { return ErrNotYet }

func waitf(format string, args ...any) error { return waiting(fmt.Sprintf(format, args...)) }

func refusef(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

// callbackError is an error from the caller's own code, which is never retried
// unless it asks for that with [ErrNotYet].
type callbackError struct{ error }

func (e callbackError) Unwrap() error { return e.error }

// transient reports whether the same call may well succeed later.
func transient(err error) bool {
	_, halted := errors.AsType[*GateError](err)
	_, theirs := errors.AsType[callbackError](err)
	if halted || theirs {
		return false
	}
	return errors.Is(err, expose.ErrTransient) ||
		apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) ||
		apierrors.IsServerTimeout(err) || apierrors.IsTimeout(err) ||
		utilnet.IsConnectionRefused(err) || utilnet.IsProbableEOF(err)
}
