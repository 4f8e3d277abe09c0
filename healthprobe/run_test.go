package healthprobe_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	hp "github.com/lbkit/lbkit/healthprobe"
)

func backend(w http.ResponseWriter, r *http.Request) {
	switch r.RequestURI {
	case "/ok", "/a%20b?c=d":
	case "/empty":
		w.WriteHeader(http.StatusNoContent)
	case "/moved":
		http.Redirect(w, r, "/ok", http.StatusFound)
	case "/virtual":
		if r.Host != "shop.example" {
			w.WriteHeader(http.StatusMisdirectedRequest)
		}
	case "/grpc.health.v1.Health/Check":
		grpcHealth(w, r)
	default:
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

// grpcHealth serves as a whole and for "cart", does not serve "sick", and knows
// nothing else.
func grpcHealth(w http.ResponseWriter, r *http.Request) {
	request, _ := io.ReadAll(r.Body)
	status, known := map[string]string{
		"\x00\x00\x00\x00\x00":             "\x01",
		"\x00\x00\x00\x00\x06\x0a\x04cart": "\x01",
		"\x00\x00\x00\x00\x06\x0a\x04sick": "\x02",
	}[string(request)]
	w.Header().Set("Content-Type", "application/grpc")
	if !known || r.ProtoMajor != 2 {
		w.Header().Set("Grpc-Status", "5")
		return
	}
	w.Header().Set("Trailer", "Grpc-Status")
	_, _ = io.WriteString(w, "\x00\x00\x00\x00\x02\x08"+status)
	w.Header().Set("Grpc-Status", "0")
}

// podDialer stands for a pod with a plain port 80, a TLS port 443 and no other.
func podDialer(t *testing.T) func(context.Context, string, string) (net.Conn, error) {
	plain := httptest.NewUnstartedServer(http.HandlerFunc(backend))
	plain.Config.Protocols = new(http.Protocols)
	plain.Config.Protocols.SetHTTP1(true)
	plain.Config.Protocols.SetUnencryptedHTTP2(true)
	plain.Start()
	secure := httptest.NewTLSServer(http.HandlerFunc(backend))
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		server := map[string]*httptest.Server{"[2001:db8::1]:80": plain, "[2001:db8::1]:443": secure}[address]
		if server == nil {
			return nil, errors.New("connection refused")
		}
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
}

func TestRun(t *testing.T) {
	dial := podDialer(t)
	tests := []struct{ name, check, fails string }{
		{"TCP", `{protocol: TCP, port: 80}`, ""},
		{"a closed port", `{protocol: TCP, port: 81}`, "connection refused"},
		{"HTTP", `{protocol: HTTP, port: 80, path: /ok}`, ""},
		{"the path goes as written", `{protocol: HTTP, port: 80, path: "/a%20b?c=d"}`, ""},
		{"an error", `{protocol: HTTP, port: 80, path: "/down?token=s3cret", host: s3cret}`, "status 503, want 200-399"},
		{"204 passes the kubelet's codes", `{protocol: HTTP, port: 80, path: /empty}`, ""},
		{"204 fails where only 200 passes", `{protocol: HTTP, port: 80, path: /empty, statusCodes: {min: 200, max: 200}}`, "status 204, want 200 (the kubelet"},
		{"a redirect is not followed", `{protocol: HTTP, port: 80, path: /moved, statusCodes: {min: 200, max: 200}}`, "status 302"},
		{"Host", `{protocol: HTTP, port: 80, path: /virtual, host: shop.example}`, ""},
		{"no Host", `{protocol: HTTP, port: 80, path: /virtual}`, "status 421"},
		{"HTTPS with any certificate", `{protocol: HTTPS, port: 443, path: /ok}`, ""},
		{"HTTPS to a plain port", `{protocol: HTTPS, port: 80, path: /ok}`, "tls"},
		{"gRPC", `{protocol: GRPC, port: 80}`, ""},
		{"a gRPC service", `{protocol: GRPC, port: 80, service: cart}`, ""},
		{"one that does not serve", `{protocol: GRPC, port: 80, service: sick}`, "not SERVING"},
		{"one that is unknown", `{protocol: GRPC, port: 80, service: other}`, `gRPC status "5"`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			check := decode[hp.Check](t, tt.check)
			check.TimeoutSeconds = 60
			err := hp.Run(t.Context(), dial, "2001:db8::1", check)
			if tt.fails == "" && err != nil || tt.fails != "" && (!errors.Is(err, hp.ErrUnhealthy) || !strings.Contains(err.Error(), tt.fails)) {
				t.Errorf("Run = %v; want %q", err, tt.fails)
			}
			if err != nil && strings.Contains(err.Error(), "s3cret") {
				t.Errorf("error %q shows the query or the Host", err)
			}
		})
	}
	if err := hp.Run(t.Context(), dial, "[2001:db8::1]:80", timings{0, 60}.on(get(81, "/ok"))); err != nil {
		t.Errorf("a port in the host did not replace the check's: %v", err)
	}
}

func TestRunRefusesWithoutDialling(t *testing.T) {
	dial := func(_ context.Context, _, address string) (net.Conn, error) {
		t.Errorf("dialled %q", address)
		return nil, net.ErrClosed
	}
	for host, check := range map[string]hp.Check{"pod": {}, "no-port": connect(0), "": connect(80), ":80": connect(80), "a/b": connect(80)} {
		if err := hp.Run(t.Context(), dial, host, check); !errors.Is(err, hp.ErrInvalid) {
			t.Errorf("Run(%q, %v) = %v; want ErrInvalid", host, check, err)
		}
	}
	if err := hp.Run(t.Context(), nil, "pod", connect(80)); err == nil {
		t.Error("Run passed without a dialer")
	}
}

// synctest gives the timeouts a fake clock, and fails if a goroutine is left.
func TestRunAgainstASilentBackend(t *testing.T) {
	silent := func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, server) }()
		return client, nil
	}
	for _, check := range []hp.Check{get(80, "/"), {Protocol: hp.HTTPS, Port: 80, Path: "/"}, {Protocol: hp.GRPC, Port: 80}} {
		synctest.Test(t, func(t *testing.T) {
			if err := hp.Run(t.Context(), silent, "pod", check); !errors.Is(err, hp.ErrUnhealthy) || !strings.Contains(err.Error(), "no answer in 1 s") {
				t.Errorf("%s: Run = %v; want ErrUnhealthy after the timeout", check, err)
			}
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			if err := hp.Run(ctx, silent, "pod", check); !errors.Is(err, context.Canceled) || errors.Is(err, hp.ErrUnhealthy) {
				t.Errorf("%s: cancelled Run = %v; want no verdict on the backend", check, err)
			}
		})
	}
}
