package aws_test

import (
	"strings"
	"testing"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/lbendpoint"
)

func (w *world) inspect() expose.View {
	w.t.Helper()
	svc := w.service()
	endpoints, err := lbendpoint.FromService(svc)
	w.check(err)
	view, err := w.Provider.Inspector.Inspect(w.ctx, expose.Inspection{Object: svc, Endpoints: endpoints, Health: true})
	w.check(err)
	return view
}

func TestInspectGivesTheBalancersOwnZone(t *testing.T) {
	tests := []struct {
		name, target string
		annotations  map[string]string
		prefix, zone string
	}{
		{"network", "aws-nlb-ip", byController(nil), "k8s-shop-public-", "Z26RNL4JYFTOTI"},
		{"a name in capitals", "aws-nlb-ip", byController(map[string]string{"name": "Shop-Front"}), "shop-front-", "Z26RNL4JYFTOTI"},
		{"classic", "aws-classic", nil, "dualstack.a", "Z35SXDOTRQ7X7K"},
		{"internal classic", "aws-classic", map[string]string{"internal": "true"}, "dualstack.internal-a", "Z35SXDOTRQ7X7K"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			w := start(t, tt.target, 1)
			_, err := w.handMade(tt.annotations, nil)
			w.check(err)
			view := w.inspect()
			if !strings.HasPrefix(view.Alias.Target, tt.prefix) || view.Alias.Zone != tt.zone || len(view.Addrs) != 0 ||
				len(view.Ports) != 1 || view.Ports[0] != (expose.PortHealth{Port: 80, Healthy: 1}) {
				t.Errorf("view = %+v; want %s... in %s, no fixed address, and port 80 healthy", view, tt.prefix, tt.zone)
			}
		})
	}
}

func TestInspectTakesNoNamesake(t *testing.T) {
	w := start(t, "aws-nlb-ip", 1)
	_, err := w.handMade(byController(map[string]string{"name": "front"}), nil)
	w.check(err)
	for _, hostname := range []string{"front-00000000000000ff.elb.us-east-1.amazonaws.com", "front-1.us-east-1.elb.amazonaws.com", "lb.example.com"} {
		_, err := w.Provider.Inspector.Inspect(w.ctx, expose.Inspection{Object: w.service(), Endpoints: lbendpoint.NewSet(lbendpoint.MustParse(hostname))})
		wantError(t, err, expose.ErrNotFound)
	}
}
