package hetzner_test

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/providers/hetzner"
)

func TestHealthCheck(t *testing.T) {
	type opts = hcloud.LoadBalancerAddServiceOptsHealthCheck
	tests := []struct {
		name  string
		check healthprobe.Check
		want  *opts
		err   error
	}{
		{"TCP with the kubelet's defaults", healthprobe.Check{Protocol: healthprobe.TCP},
			&opts{Protocol: "tcp", Interval: new(10 * time.Second), Timeout: new(time.Second), Retries: new(3)}, nil},
		{"HTTPS, clamped", healthprobe.Check{Protocol: healthprobe.HTTPS, Port: 8443, Path: "/ready", Host: "a.example.com", IntervalSeconds: 1, UnhealthyThreshold: 9},
			&opts{
				Protocol: "http", Port: new(8443), Interval: new(3 * time.Second), Timeout: new(time.Second), Retries: new(5),
				HTTP: &hcloud.LoadBalancerAddServiceOptsHealthCheckHTTP{Domain: new("a.example.com"), Path: new("/ready"), StatusCodes: []string{"2??", "3??"}, TLS: new(true)},
			}, nil},
		{"gRPC", healthprobe.Check{Protocol: healthprobe.GRPC}, nil, expose.ErrUnsupported},
		{"no path", healthprobe.Check{Protocol: healthprobe.HTTP}, nil, expose.ErrInvalid},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, err := hetzner.HealthCheck(tt.check)
			if diff := cmp.Diff(tt.want, got); !errors.Is(err, tt.err) || diff != "" {
				t.Fatalf("HealthCheck: %v; want %v (-want +got):\n%s", err, tt.err, diff)
			}
			if got == nil {
				return
			}
			w := plainWorld(t)
			_, err = w.balancer("lb")
			w.must(err)
			w.await(w.SDK.LoadBalancer.AddService(w.ctx, w.onlyBalancer(),
				hcloud.LoadBalancerAddServiceOpts{Protocol: "tcp", ListenPort: new(80), DestinationPort: new(8080), HealthCheck: got}))
		})
	}
}
