package gce

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/api/googleapi"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/pace"
	"github.com/lbkit/lbkit/internal/retry"
)

// minuteQuota is Compute Engine's default for each group of methods. One budget
// serves all groups, and Cloud DNS, which publishes no rate, gets one of the same size.
const minuteQuota = 1500

// retrier paces the calls to one API, and repeats them, which the SDK never does.
type retrier struct {
	*retry.Policy // A pointer keeps Cloud comparable.
	budget        *pace.Budget
	timeout       time.Duration
}

func newRetrier(api string, first time.Duration, share pace.Share) retrier {
	return retrier{budget: share.Of(api, pace.Window(minuteQuota, time.Minute)), timeout: pace.Timeout, Policy: &retry.Policy{
		Backoff:  wait.Backoff{Duration: min(first, retry.MaxAfter) / 2, Factor: 2, Jitter: 1, Steps: 6, Cap: retry.MaxAfter / 2},
		Attempts: 6, After: retryAfter,
		Passing: func(err error) bool { return errors.Is(kindOf(err), expose.ErrTransient) && !isLostRace(err) },
	}}
}

// doer makes one request.
type doer[T any] = func(context.Context, ...googleapi.CallOption) (T, error)

// sdkCall is a request as the SDK builds it.
type sdkCall[C, T any] interface {
	Context(context.Context) C
	Do(...googleapi.CallOption) (T, error)
}

// request returns the doer of an SDK call, so that each attempt has its own timeout.
func request[C sdkCall[C, T], T any](c C) doer[T] {
	return func(ctx context.Context, options ...googleapi.CallOption) (T, error) {
		return c.Context(ctx).Do(options...)
	}
}

// call runs do until it succeeds, fails for good or has used its attempts. The
// error starts with what, and matches the sentinel that fits.
func call[T any](ctx context.Context, r retrier, what string, do doer[T]) (result T, err error) {
	err = r.Do(ctx, func() error {
		if err := r.budget.Take(ctx); err != nil {
			return err
		}
		err := pace.Within(ctx, r.timeout, func(ctx context.Context) (err error) {
			result, err = do(ctx)
			return err
		})
		if hasStatus(err, http.StatusTooManyRequests) || hasReason(err, "rateLimitExceeded", "userRateLimitExceeded") {
			r.budget.Throttled(retryAfter(err))
		}
		return err
	})
	switch _, replied := errors.AsType[*googleapi.Error](err); {
	case err == nil:
		return result, nil
	case ctx.Err() != nil && !replied:
		return result, fmt.Errorf("%s: %w", what, err)
	}
	return result, describe(what, err)
}

// eachPage repeats an SDK's listing, with retries, for as long as take returns the
// token of another page.
func eachPage[C interface {
	sdkCall[C, P]
	PageToken(string) C
}, P any](ctx context.Context, r retrier, what string, listing C, take func(P) (next string)) error {
	for {
		page, err := call(ctx, r, what, request[C, P](listing))
		if err != nil {
			return err
		}
		next := take(page)
		if next == "" {
			return nil
		}
		listing.PageToken(next)
	}
}
