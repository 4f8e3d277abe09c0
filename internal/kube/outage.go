package kube

import (
	"errors"
	"net"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// startup is how long an API server may take to load its roles once it listens.
const startup = 30 * time.Second

// Outage remembers when a server last took no connection. An API server that is
// starting refuses everyone but administrators, in the words of a real refusal.
// The zero Outage is ready, and safe for concurrent use.
type Outage struct{ last atomic.Pointer[time.Time] }

// Excuses takes note of err, and reports whether it is a refusal of the API
// server that comes too soon after an outage to be believed.
func (o *Outage) Excuses(err error, now time.Time) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		o.last.Store(&now)
	}
	last := o.last.Load()
	return IsRefusal(err) && last != nil && now.Sub(*last) < startup
}

// IsRefusal reports whether the API server has refused the caller.
func IsRefusal(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }
