package hetzner_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/lbkit/lbkit/expose"
	sim "github.com/lbkit/lbkit/internal/sim/cloudsim/hetzner"
	"github.com/lbkit/lbkit/internal/sim/testcert"
	"github.com/lbkit/lbkit/providers/hetzner"
	"github.com/lbkit/lbkit/providers/hetzner/hetznertarget"
)

// against returns a provider whose every request gets one answer, and their count.
func against(t *testing.T, pause time.Duration, answer http.HandlerFunc) (expose.Provider, *atomic.Int32) {
	t.Helper()
	calls := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	cloud, err := hetzner.New(hetzner.Config{
		Token: "s3cret", RetryDelay: pause, Options: []hcloud.ClientOption{hcloud.WithEndpoint(server.URL)},
	})
	if err != nil {
		t.Fatal(err)
	}
	return cloud.Provider(), calls
}

func refusing(status int, code, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if code == "" { // a proxy's answer
			w.WriteHeader(status)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error":{"code":%q,"message":"no","details":{"fields":[{"name":"size","messages":["too big"]}]}}}`, code)
	}
}

func TestErrors(t *testing.T) {
	tests := []struct {
		name   string
		answer http.HandlerFunc
		want   error
		calls  int32
		says   string
	}{
		{"locked", refusing(423, "locked", ""), expose.ErrTransient, 6, "locked"},
		{"throttled", refusing(429, "rate_limit_exceeded", ""), expose.ErrTransient, 6, "quota"},
		{"told to wait long", refusing(429, "rate_limit_exceeded", "600"), expose.ErrTransient, 1, "retry after 10m"},
		{"a bare 503", refusing(503, "", ""), expose.ErrTransient, 6, "503"},
		{"a lost connection", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, expose.ErrTransient, 6, ""},
		{"a wrong token", refusing(401, "unauthorized", ""), expose.ErrPermission, 1, "token"},
		{"a read-only token of old", refusing(403, "token_readonly", ""), expose.ErrPermission, 1, ""},
		{"a bare 403", refusing(403, "", ""), expose.ErrPermission, 1, "403"},
		{"locked by support", refusing(423, "resource_locked", ""), expose.ErrPermission, 1, "support"},
		{"invalid", refusing(400, "invalid_input", ""), expose.ErrInvalid, 1, "size: too big"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			provider, calls := against(t, time.Nanosecond, tt.answer)
			_, err := provider.Addresses.FindAddresses(t.Context(), expose.Query{Name: "ip"})
			if !errors.Is(err, tt.want) || calls.Load() != tt.calls || !strings.Contains(err.Error(), tt.says) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("got %v after %d calls; want %q after %d, saying %q and not the token", err, calls.Load(), tt.want, tt.calls, tt.says)
			}
		})
	}
}

func TestTheSDKErrorAndTheDelayStayReachable(t *testing.T) {
	provider, _ := against(t, time.Nanosecond, refusing(429, "rate_limit_exceeded", "600"))
	_, err := provider.Addresses.FindAddresses(t.Context(), expose.Query{Name: "ip"})
	retry, ok := errors.AsType[*expose.RetryError](err)
	if !ok || retry.After != 10*time.Minute || !hcloud.IsError(err, hcloud.ErrorCodeRateLimitExceeded) {
		t.Errorf("got %#v; want a RetryError of 10m around the SDK's error", err)
	}
}

func TestCancellingEndsAPause(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	provider, _ := against(t, time.Hour, func(w http.ResponseWriter, r *http.Request) {
		refusing(423, "locked", "")(w, r)
		time.AfterFunc(10*time.Millisecond, cancel)
	})
	if _, err := provider.Addresses.FindAddresses(ctx, expose.Query{Name: "ip"}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v; want %v", err, context.Canceled)
	}
}

func TestIncompleteConfigs(t *testing.T) {
	if _, err := hetzner.New(hetzner.Config{}); !errors.Is(err, expose.ErrInvalid) {
		t.Errorf("New without a token: %v; want ErrInvalid", err)
	}
	provider, calls := against(t, time.Nanosecond, refusing(500, "", ""))
	_, err := provider.Addresses.ReserveAddress(t.Context(), expose.AddressRequest{Name: "ip", Scope: expose.Public, Mark: mark})
	if !errors.Is(err, expose.ErrInvalid) || !strings.Contains(err.Error(), "Target.Location") || calls.Load() != 0 {
		t.Errorf("reserving without a location: %v after %d calls; want ErrInvalid after none", err, calls.Load())
	}
}

func TestATwinCertificateIsNamed(t *testing.T) {
	w := newWorld(t, hetznertarget.Config{}, sim.Quirks{UniqueCertificates: true})
	cert := testcert.NewCA().Issue("a.example.com")
	request := expose.CertificateRequest{Name: "first", Mark: mark, Leaf: cert.CertPEM, Key: cert.KeyPEM}
	_, err := w.Provider.Certificates.UploadCertificate(w.ctx, request)
	w.must(err)
	request.Name = "second"
	_, err = w.Provider.Certificates.UploadCertificate(w.ctx, request)
	w.fails(err, expose.ErrInUse, `holds it as "first"`)
	if strings.Contains(fmt.Sprintf("%+v %#v", err, err), strings.Split(string(cert.KeyPEM), "\n")[1]) {
		t.Error("the error holds the private key")
	}
}

func TestALostHTTP2StreamIsRetried(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		calls.Add(1)
		panic(http.ErrAbortHandler)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	cloud, err := hetzner.New(hetzner.Config{Token: "s3cret", RetryDelay: time.Nanosecond, Options: []hcloud.ClientOption{
		hcloud.WithEndpoint(server.URL), hcloud.WithHTTPClient(server.Client()),
	}})
	if err != nil {
		t.Fatal(err)
	}
	_, err = cloud.Provider().Addresses.FindAddresses(t.Context(), expose.Query{Name: "ip"})
	if !errors.Is(err, expose.ErrTransient) || calls.Load() != 6 || !strings.Contains(err.Error(), "stream error") {
		t.Errorf("got %v after %d calls; want a transient stream error after 6", err, calls.Load())
	}
}

type failing struct{ err error }

func (f failing) RoundTrip(*http.Request) (*http.Response, error) { return nil, f.err }

func TestOnlyALostConnectionIsRetried(t *testing.T) {
	for cause, want := range map[error]bool{
		errors.New(`unsupported protocol scheme ""`):                      false,
		errors.New("Proxy Authentication Required"):                       false,
		errors.New("http: server closed idle connection"):                 true,
		errors.New("http2: server sent GOAWAY and closed the connection"): true,
		&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}:               true,
	} {
		cloud, err := hetzner.New(hetzner.Config{Token: "s3cret", RetryDelay: time.Nanosecond, Options: []hcloud.ClientOption{
			hcloud.WithEndpoint("http://127.0.0.1"), hcloud.WithHTTPClient(&http.Client{Transport: failing{cause}}),
		}})
		if err != nil {
			t.Fatal(err)
		}
		_, err = cloud.Provider().Addresses.FindAddresses(t.Context(), expose.Query{Name: "ip"})
		if !errors.Is(err, cause) || errors.Is(err, expose.ErrTransient) != want {
			t.Errorf("got %v; want %q, and transient = %t", err, cause, want)
		}
	}
}
