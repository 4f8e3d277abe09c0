package exposetest

import (
	"errors"
	"net/netip"
	"reflect"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
)

// targetCases covers the settings that reach a controller through the Target
// alone, and so are lost without a trace if it overlooks them.
func targetCases() []testCase {
	return []testCase{
		{"repeat", rendersAlike},
		{"internal scope", heeds(80, func(s *expose.Spec) { s.Scope = expose.Internal })},
		{"PROXY protocol", heeds(80, func(s *expose.Spec) { s.ProxyProtocol = true })},
		{"static IP", heeds(80, func(s *expose.Spec) { s.StaticIP = &expose.StaticIP{Reserve: "shop-api"} })},
		{"DNS label", heeds(80, func(s *expose.Spec) { s.DNS.Label = new("shop-api") })},
		{"TLS from a Secret", heeds(443, endTLS(expose.TLS{Secret: "api-tls"}))},
		{"managed certificate", heeds(443, endTLS(expose.TLS{Managed: true}))},
		{"health check", heeds(80, func(s *expose.Spec) { s.Ports[0].Check.Path = "/healthz" })},
		// On a Service, expose renders these itself. Behind an Ingress or Gateway it cannot. IP
		// families have no such case, since a load balancer may always serve both.
		{"source ranges", heeds(80, func(s *expose.Spec) { s.SourceRanges = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")} })},
	}
}

func endTLS(tls expose.TLS) func(*expose.Spec) {
	tls.At = expose.AtLoadBalancer
	return func(s *expose.Spec) { s.Ports[0].TLS = &tls }
}

func plainSpec(port int32) expose.Spec {
	return expose.Spec{
		Namespace: "shop", Name: "api", Scope: expose.Public,
		Selector: map[string]string{"app": "api"},
		// Not every load balancer has the TCP check that a port without pods gets.
		Ports: []expose.Port{{Port: port, Check: &healthprobe.Check{Protocol: healthprobe.HTTP, Path: "/ready"}}},
		DNS:   &expose.DNS{Names: []string{"api." + Domain}},
	}
}

// render prepares nothing, so a Spec for which the target needs a cloud resource
// comes back as [expose.ErrInvalid].
func (t *trial) render(spec expose.Spec) (expose.Rendered, error) {
	t.Helper()
	in, err := expose.Resolve(spec, nil, nil)
	if err != nil {
		t.Fatalf("Resolve: %v", err)
	}
	return expose.Render(t.Provider.Target, in)
}

func rendersAlike(t *trial) {
	first, err := t.render(plainSpec(80))
	if err != nil {
		t.Fatalf("Render of a public port 80: %v", err)
	}
	if second, err := t.render(plainSpec(80)); err != nil || !reflect.DeepEqual(first, second) {
		t.Errorf("a second Render gives %+v, %v; want the same as the first, %+v", second, err, first)
	}
}

// heeds checks that a setting is refused, needs a resource or changes the objects.
func heeds(port int32, set func(*expose.Spec)) func(*trial) {
	return func(t *trial) {
		spec := plainSpec(port)
		set(&spec)
		with, err := t.render(spec)
		if err != nil {
			if !errors.Is(err, expose.ErrUnsupported) && !errors.Is(err, expose.ErrInvalid) {
				t.Errorf("Render fails with %v; want an error that is ErrUnsupported or ErrInvalid", err)
			}
			return
		}
		without, err := t.render(plainSpec(port))
		if err != nil || *spec.Ports[0].Check != *plainSpec(port).Ports[0].Check && with.Checks[0].Check == without.Checks[0].Check {
			return // The target's Limits say that it has no such check.
		}
		if reflect.DeepEqual(with.Service, without.Service) && reflect.DeepEqual(with.Others, without.Others) {
			t.Errorf("the target accepts this setting and renders nothing for it; render it, or refuse it in Validate with ErrUnsupported")
		}
	}
}
