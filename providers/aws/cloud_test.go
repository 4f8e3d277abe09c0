package aws_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/providers/aws"
	"github.com/lbkit/lbkit/providers/aws/awstarget"
)

// scripted returns a Config whose every request gets the reply, with no network.
func scripted(reply smithyhttp.ClientDoFunc) aws.Config {
	return aws.Config{Target: awstarget.NLBIP(awstarget.Config{}), AWS: sdk.Config{
		Region: "us-east-1", HTTPClient: reply, Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	}}
}

type otherTarget struct{ expose.Target }

func (otherTarget) Traits() expose.Traits { return expose.Traits{Name: "hetzner"} }

func TestNewRefuses(t *testing.T) {
	for word, edit := range map[string]func(*aws.Config){
		"credentials": func(c *aws.Config) { c.AWS.Credentials = nil },
		"region":      func(c *aws.Config) { c.AWS.Region = "" },
		"hetzner":     func(c *aws.Config) { c.Target = otherTarget{} },
		"RetryDelay":  func(c *aws.Config) { c.RetryDelay = -1 },
	} {
		config := scripted(nil)
		edit(&config)
		_, err := aws.New(config)
		wantError(t, err, expose.ErrInvalid, word)
	}
}

func TestRetries(t *testing.T) {
	tests := []struct {
		name, code, retryAfter string
		status, calls          int
		want                   error
		least                  time.Duration
	}{
		{"throttling is retried", "ThrottlingException", "", 400, 5, expose.ErrTransient, 3750 * time.Millisecond},
		{"the server's pause is kept", "ThrottlingException", "20", 400, 5, expose.ErrTransient, 80 * time.Second},
		{"a long pause goes to the caller", "ThrottlingException", "600", 400, 1, expose.ErrTransient, 0},
		{"a lost connection is retried", "", "", 0, 5, expose.ErrTransient, 0},
		{"a gateway's error is retried", "", "", 502, 5, expose.ErrTransient, 0},
		{"a denial is not", "AccessDeniedException", "", 400, 1, expose.ErrPermission, 0},
		{"nor is a quota", "LimitExceededException", "", 400, 1, nil, 0},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				calls, began := 0, time.Now()
				cloud, err := aws.New(scripted(func(*http.Request) (*http.Response, error) {
					if calls++; tt.status == 0 {
						return nil, fmt.Errorf("read: %w", syscall.ECONNRESET)
					}
					body := io.NopCloser(strings.NewReader(fmt.Sprintf(`{"__type": %q}`, tt.code)))
					return &http.Response{StatusCode: tt.status, Header: http.Header{"Retry-After": {tt.retryAfter}}, Body: body}, nil
				}))
				if err != nil {
					t.Fatal(err)
				}
				_, err = cloud.Provider().Certificates.FindCertificates(context.Background(), expose.Query{Name: "web"})
				_, delayed := errors.AsType[*expose.RetryError](err)
				kindFits := errors.Is(err, tt.want) || tt.want == nil && !errors.Is(err, expose.ErrTransient)
				if !kindFits || calls != tt.calls || time.Since(began) < tt.least || delayed != (tt.retryAfter != "") {
					t.Errorf("%d calls in %v: %v; want %d in %v or more: %v", calls, time.Since(began), err, tt.calls, tt.least, tt.want)
				}
			})
		})
	}
}

func TestHealthCheck(t *testing.T) {
	tests := []struct {
		check healthprobe.Check
		want  string
		err   error
	}{
		{healthprobe.Check{Protocol: healthprobe.TCP}, "TCP traffic-port  10 2 2 3", nil},
		{healthprobe.Check{Protocol: healthprobe.HTTPS, Port: 9901, Path: "/ready", IntervalSeconds: 1, UnhealthyThreshold: 99}, "HTTPS 9901 /ready 5 2 2 10", nil},
		{healthprobe.Check{Protocol: healthprobe.GRPC, Port: 9000}, "", expose.ErrUnsupported},
		{healthprobe.Check{Protocol: healthprobe.HTTP, Path: "/", Host: "shop.example.com"}, "", expose.ErrUnsupported},
		{healthprobe.Check{Protocol: healthprobe.HTTP}, "", expose.ErrInvalid},
	}
	for _, tt := range tests {
		g, err := aws.HealthCheck(tt.check)
		var got string
		if err == nil {
			got = fmt.Sprintf("%s %s %s %d %d %d %d", g.HealthCheckProtocol, *g.HealthCheckPort, sdk.ToString(g.HealthCheckPath),
				*g.HealthCheckIntervalSeconds, *g.HealthCheckTimeoutSeconds, *g.HealthyThresholdCount, *g.UnhealthyThresholdCount)
		}
		if got != tt.want || !errors.Is(err, tt.err) {
			t.Errorf("HealthCheck(%v) = %q, %v; want %q, %v", tt.check, got, err, tt.want, tt.err)
		}
	}
}

func TestAMisspeltRegionIsNotRetried(t *testing.T) {
	calls := 0
	config := scripted(func(*http.Request) (*http.Response, error) {
		calls++
		return nil, &url.Error{Op: "Post", Err: &net.OpError{Op: "dial", Err: &net.DNSError{Err: "no such host", IsNotFound: true}}}
	})
	config.RetryDelay = time.Microsecond
	cloud, err := aws.New(config)
	if err != nil {
		t.Fatal(err)
	}
	_, err = cloud.Provider().Addresses.FindAddresses(t.Context(), expose.Query{Name: "web"})
	if err == nil || errors.Is(err, expose.ErrTransient) || calls != 1 {
		t.Errorf("got %v after %d calls; want a lasting error after one", err, calls)
	}
}
