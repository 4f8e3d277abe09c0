package route_test

import (
	"testing"

	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/route"
)

func TestProtocolOf(t *testing.T) {
	const traffic, admin = 8443, 9901
	plain, https := route.Protocol{}, route.Protocol{TLS: true}
	h2c, h2 := route.Protocol{HTTP2: true}, route.Protocol{TLS: true, HTTP2: true}
	tests := []struct {
		name        string
		check       healthprobe.Protocol
		port        int32
		appProtocol string
		want        route.Protocol
		known       bool
	}{
		{"a connection tells nothing", healthprobe.TCP, traffic, "", plain, false},
		{"nor does another port", healthprobe.HTTPS, admin, "", plain, false},
		{"nor an ambiguous name", healthprobe.TCP, traffic, "http2", plain, false},
		{"an HTTP check", healthprobe.HTTP, traffic, "", plain, true},
		{"an HTTPS check", healthprobe.HTTPS, traffic, "", https, true},
		{"a gRPC check", healthprobe.GRPC, traffic, "https", h2c, true},
		{"declared beside a connection", healthprobe.TCP, traffic, "https", https, true},
		{"declared beside another port", healthprobe.HTTP, admin, "kubernetes.io/wss", https, true},
		{"declared plain", healthprobe.TCP, traffic, "HTTP", plain, true},
		{"the check refutes TLS", healthprobe.HTTP, traffic, "https", plain, true},
		{"the check refutes plain", healthprobe.HTTPS, traffic, "kubernetes.io/h2c", https, true},
		{"HTTP/2 agrees with a plain check", healthprobe.HTTP, traffic, "kubernetes.io/h2c", h2c, true},
		{"HTTP/2 agrees with a TLS check", healthprobe.HTTPS, traffic, "HTTP2", h2, true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			r := healthprobe.Result{TargetPort: traffic, Check: healthprobe.Check{Protocol: tt.check, Port: tt.port}}
			if got, known := route.ProtocolOf(r, tt.appProtocol); got != tt.want || known != tt.known {
				t.Errorf("ProtocolOf(%v, %q) = %+v, %t; want %+v, %t", r.Check, tt.appProtocol, got, known, tt.want, tt.known)
			}
		})
	}
}
