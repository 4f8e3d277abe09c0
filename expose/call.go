package expose

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// CallOption adjusts one call. A call ignores options that do not concern it.
type CallOption func(*call)

// Allow consents, for this call, to changes of the given impact and any lesser
// one. Without it only [InPlace] changes are made; [NeedsRecreate] never is.
func Allow(impact Impact) CallOption {
	return func(c *call) { c.allowed = max(c.allowed, min(impact, ChangesAddress)) }
}

// ReleaseAddresses makes [Client.Delete] give up the addresses that lbkit reserved. They
// cannot be had back.
func ReleaseAddresses() CallOption { return func(c *call) { c.release = true } }

// Expect makes [Client.Wait] and [Client.Status] take only these addresses as
// assigned; see [Prepared.Addrs]. Objects that lbkit wrote need none.
func Expect(addrs ...netip.Addr) CallOption { return func(c *call) { c.expected = addrs } }

// OnProgress calls report after each write and each change of status, never twice
// at once and never after the call has returned.
func OnProgress(report func(Progress)) CallOption { return func(c *call) { c.report = report } }

// call is one call of a Client: its options, its journal, and what one pass must know
// of the earlier ones. What a pass reads is in its snapshot, and not here.
type call struct {
	*Client
	options
	journal

	// subject is the exposure that the call is about.
	subject   Mark
	tried     tried
	standing  standing
	spreading spreading
	awaiting  awaiting
	// stale says that the present plan rests on shared reads.
	stale bool
}

// options is what the CallOptions have set.
type options struct {
	consents
	release           bool
	ignoresFinalizers bool
	expected          []netip.Addr
	parent            string
	template          *corev1.PodTemplateSpec
}

// consents are the options that planners see: what the call may change and take.
type consents struct {
	allowed  Impact
	borrow   bool
	yielding yielding
	takes    []taking
}

func (c *Client) begin(opts []CallOption) *call {
	call := &call{Client: c, journal: journal{logger: c.opts.Logger}}
	for _, opt := range opts {
		opt(call)
	}
	return call
}

// sleep waits for d, or until ctx ends.
func (c *Client) sleep(ctx context.Context, d time.Duration) error {
	timer := c.opts.Clock.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C():
	}
	return ctx.Err()
}

// backoff returns a jittered delay that starts at a sixteenth of the poll interval
// and doubles with each attempt up to the whole of it.
func (c *Client) backoff(attempt int) time.Duration {
	d := c.opts.PollInterval / 16 << min(attempt, 4)
	return d + rand.N(d/4+1)
}

// retry waits out a transient error, at least as long as the server asked, and
// returns nil if it is time to try again. It returns any other error as it is.
func (c *call) retry(ctx context.Context, err error, attempt int) error {
	passing := c.outage.Excuses(err, c.opts.Clock.Now()) || errors.Is(err, ErrTransient) && !errors.Is(err, ErrPermission)
	if !passing || ctx.Err() != nil {
		return err
	}
	c.tell(Progress{Waiting: err.Error()})
	delay := c.backoff(attempt)
	if asked, ok := errors.AsType[*RetryError](err); ok {
		delay += asked.After
	}
	if stop := c.sleep(ctx, delay); stop != nil {
		return fmt.Errorf("%w while retrying: %w", stop, err)
	}
	return nil
}

// unfinished explains an error that came from the end of ctx by what was last seen.
func unfinished(ctx context.Context, err error, subject, last fmt.Stringer) error {
	if err == nil || ctx.Err() == nil {
		return err
	}
	if !errors.Is(err, ctx.Err()) {
		err = fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return fmt.Errorf("%s is %s: %w", subject, last, err)
}
