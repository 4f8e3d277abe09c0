package azure_test

import (
	"encoding/json"
	"testing"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/providers/azure"
)

func TestHealthCheck(t *testing.T) {
	for want, check := range map[string]healthprobe.Check{
		`{"intervalInSeconds":10,"port":5432,"probeThreshold":3,"protocol":"Tcp"}`: {Protocol: healthprobe.TCP, Port: 5432},
		`{"intervalInSeconds":5,"port":443,"probeThreshold":2,"protocol":"Https","requestPath":"/ready"}`: {
			Protocol: healthprobe.HTTPS, Port: 443, Path: "/ready", IntervalSeconds: 1, UnhealthyThreshold: 1,
		},
	} {
		if got := string(must(json.Marshal(must(azure.HealthCheck(check)).Properties))); got != want {
			t.Errorf("HealthCheck(%v) = %s; want %s", check, got, want)
		}
	}
}

func TestHealthCheckRefuses(t *testing.T) {
	tests := []struct {
		check healthprobe.Check
		kind  error
		says  string
	}{
		{healthprobe.Check{Protocol: healthprobe.TCP}, expose.ErrInvalid, "needs a port"},
		{healthprobe.Check{Protocol: healthprobe.HTTP, Port: 80}, expose.ErrInvalid, "path"},
		{healthprobe.Check{Protocol: healthprobe.GRPC, Port: 80}, expose.ErrUnsupported, "ProtocolUnsupported"},
		{healthprobe.Check{Protocol: healthprobe.HTTP, Port: 80, Path: "/", Host: "web.example"}, expose.ErrUnsupported, "HostUnsupported"},
	}
	for _, tt := range tests {
		_, err := azure.HealthCheck(tt.check)
		wantError(t, err, tt.kind, tt.says)
	}
}
