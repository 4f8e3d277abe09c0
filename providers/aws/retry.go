package aws

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
)

const (
	maxAttempts = 5
	// maxRetryAfter is the longest pause that a call sits out at the server's
	// request. A longer one is handed to the caller in an expose.RetryError.
	maxRetryAfter = 30 * time.Second
	// visibilityPolls is how often a new resource is looked for, while reads lag.
	visibilityPolls = 8
)

// A pacer spaces retries and polls.
type pacer struct{ first time.Duration }

// pause doubles up to 16 times the first, and is jittered by half.
func (p pacer) pause(attempt int) time.Duration {
	d := p.first << min(max(attempt-1, 0), 4)
	return d/2 + rand.N(d/2+1)
}

func (p pacer) retryer(retryable func(error) bool) aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = maxAttempts, ratelimit.None
		o.Retryables = []retry.IsErrorRetryable{retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			return aws.BoolTernary(retryable(err) && retryAfter(err) <= maxRetryAfter)
		})}
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
			return retryAfter(err) + p.pause(attempt), nil
		})
	})
}

// once is the retryer for a call that has no idempotency token. Only throttling
// proves that the call had no effect.
func (p pacer) once() aws.Retryer { return p.retryer(isThrottled) }

// poll asks until done reports true or fails, at most limit times.
func (p pacer) poll(ctx context.Context, limit int, done func() (bool, error)) (bool, error) {
	for attempt := 1; ; attempt++ {
		if ok, err := done(); ok || err != nil || attempt == limit {
			return ok, err
		}
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(p.pause(attempt)):
		}
	}
}

// createOnce makes a resource by a call that has no idempotency token, and waits
// until reads show it, so that the next pass does not make another. If the reply
// is lost it looks for the resource rather than calling again.
//
// find lists the resources of that name and mark; same recognises the one made.
func createOnce[T any](ctx context.Context, p pacer, create func() (T, error), find func() ([]T, error), same func(a, b T) bool) (T, error) {
	made, err := create()
	if err != nil && !mayHaveHappened(err) {
		return made, err
	}
	unanswered := err != nil
	// Whatever ends the wait, the outcome of the creating call is what to report.
	seen, _ := p.poll(ctx, visibilityPolls, func() (bool, error) {
		found, findErr := find()
		for _, candidate := range found {
			if unanswered || same(candidate, made) {
				made = candidate
				return true, nil
			}
		}
		return false, findErr
	})
	if seen {
		return made, nil
	}
	return made, err
}
