package gce_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/dns/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/exposetest"
	"github.com/lbkit/lbkit/internal/sim/cloudsim"
	"github.com/lbkit/lbkit/providers/gce"
	"github.com/lbkit/lbkit/providers/gce/gcetarget"
)

// scripted gives every request the same answer, and opens no connection.
type scripted struct {
	status             int
	reason, retryAfter string
	err                error
	times              []time.Time
}

func (s *scripted) RoundTrip(*http.Request) (*http.Response, error) {
	if s.times = append(s.times, time.Now()); s.err != nil {
		return nil, s.err
	}
	body := fmt.Sprintf(`{"error": {"code": %d, "message": "refused", "errors": [{"reason": %q}]}}`, s.status, s.reason)
	return &http.Response{StatusCode: s.status, Header: http.Header{"Retry-After": {s.retryAfter}}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func (s *scripted) find(ctx context.Context, t *testing.T) error {
	api, err := compute.NewService(ctx, option.WithHTTPClient(&http.Client{Transport: s}), option.WithEndpoint("http://127.0.0.1/"))
	if err != nil {
		t.Fatal(err)
	}
	cloud, err := gce.New(gce.Config{Project: project, Region: region, Target: gcetarget.L4(gcetarget.Config{}), Compute: api})
	if err != nil {
		t.Fatal(err)
	}
	_, err = cloud.Provider().Addresses.FindAddresses(ctx, expose.Query{Name: "shop"})
	return err
}

func TestErrorsAndRetries(t *testing.T) {
	tests := []struct {
		name     string
		reply    scripted
		want     error
		attempts int
	}{
		{"throttled with 403", scripted{status: 403, reason: "rateLimitExceeded"}, expose.ErrTransient, 6},
		{"throttled with 429", scripted{status: 429}, expose.ErrTransient, 6},
		{"server error", scripted{status: 503}, expose.ErrTransient, 6},
		{"lost connection", scripted{err: io.ErrUnexpectedEOF}, expose.ErrTransient, 6},
		{"untrusted server", scripted{err: &tls.CertificateVerificationError{Err: errors.New("unknown authority")}}, nil, 1},
		{"forbidden", scripted{status: 403, reason: "forbidden"}, expose.ErrPermission, 1},
		{"forbidden without a reason", scripted{status: 403}, expose.ErrPermission, 1},
		{"token refused", scripted{err: &oauth2.RetrieveError{Response: &http.Response{StatusCode: http.StatusBadRequest}}}, expose.ErrPermission, 1},
		{"quota", scripted{status: 403, reason: "quotaExceeded"}, nil, 1},
		{"in use", scripted{status: 400, reason: "resourceInUseByAnotherResource"}, expose.ErrInUse, 1},
		{"invalid", scripted{status: 400, reason: "invalid"}, expose.ErrInvalid, 1},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				err := tt.reply.find(t.Context(), t)
				for _, kind := range []error{expose.ErrTransient, expose.ErrPermission, expose.ErrInUse, expose.ErrInvalid} {
					if errors.Is(err, kind) != errors.Is(tt.want, kind) {
						t.Errorf("got %v, want only %v", err, tt.want)
					}
				}
				if _, kept := errors.AsType[*googleapi.Error](err); kept != (tt.reply.err == nil) || len(tt.reply.times) != tt.attempts {
					t.Errorf("got %v after %d attempts; want the SDK's error after %d", err, len(tt.reply.times), tt.attempts)
				}
			})
		})
	}
}

func TestRetryAfterIsHonouredWithJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := map[time.Duration]bool{}
		for range 5 {
			s := &scripted{status: 429, retryAfter: "20"}
			if retry, ok := errors.AsType[*expose.RetryError](s.find(t.Context(), t)); !ok || retry.After != 20*time.Second {
				t.Fatalf("got %v, want a RetryError of 20s", retry)
			}
			for i := 1; i < len(s.times); i++ {
				if pause := s.times[i].Sub(s.times[i-1]); pause < 20*time.Second {
					t.Errorf("attempt %d came after %v", i+1, pause)
				}
			}
			first[s.times[1].Sub(s.times[0])] = true
		}
		if len(first) == 1 {
			t.Errorf("every caller paused alike: %v", first)
		}
		long := &scripted{status: 429, retryAfter: "3600"}
		if err := long.find(t.Context(), t); !errors.Is(err, expose.ErrTransient) || len(long.times) != 1 {
			t.Errorf("an hour's delay gave %v after %d attempts; want it handed to the caller", err, len(long.times))
		}
	})
}

func TestADeadlineEndsThePause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		begun := time.Now()
		if err := (&scripted{status: 429, retryAfter: "20"}).find(ctx, t); !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, expose.ErrTransient) || time.Since(begun) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(begun))
		}
	})
}

func TestALostReplyIsRepeatedUnderItsRequestID(t *testing.T) {
	w := start(t, l4)
	request := expose.AddressRequest{Name: "shop", Scope: expose.Public, Mark: mark}
	w.CloudCalls.Inject(cloudsim.FailAfter(1))
	old, err := w.Provider.Addresses.ReserveAddress(w.ctx, request)
	w.ok(err)
	if calls := w.CloudCalls.Calls(); calls[0].URL != calls[1].URL || !strings.Contains(calls[0].URL, "requestId=") {
		t.Errorf("the attempts differ: %v", calls)
	}
	w.ok(w.Provider.Addresses.ReleaseAddress(w.ctx, old))
	_, err = w.Provider.Addresses.ReserveAddress(w.ctx, request) // under a new ID, or it would be ignored
	w.ok(err)

	w.forgetCalls()
	w.ok(w.Provider.Addresses.ReleaseAddress(w.ctx, old)) // not its namesake
	w.wroteNothing()
}

func TestNew(t *testing.T) {
	foreign, err := exposetest.New(exposetest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer foreign.Close()
	target := gcetarget.L4(gcetarget.Config{})
	for want, config := range map[string]gce.Config{
		"set Project":             {DNS: &dns.Service{}},
		"Compute, DNS or both":    {Project: project},
		"set Region":              {Project: project, Target: target, Compute: &compute.Service{}},
		"take Provider().Records": {Project: project, Target: foreign.Provider().Target, DNS: &dns.Service{}},
	} {
		if _, err := gce.New(config); !errors.Is(err, expose.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to say %q", err, want)
		}
	}
	cloud, err := gce.New(gce.Config{Project: project, DNS: &dns.Service{}})
	if err != nil {
		t.Fatal(err)
	}
	if p := cloud.Provider(); p.Records == nil || p != (expose.Provider{Records: p.Records}) {
		t.Errorf("a cloud for DNS alone provides %+v", p)
	}
}
