package lint_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/manifest"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// sometimes returns v one time in four, and otherwise the zero value.
func sometimes[T any](r *rand.Rand, v T) (zero T) { return pick(r, v, zero, zero, zero) }

// randomPods serve HTTP on 8080, TLS on 8443, a database on 5432 and DNS on 5353.
func randomPods(r *rand.Rand) string {
	probe := pick(r,
		"httpGet: {path: /ready, port: http}", "httpGet: {port: 8080}", "httpGet: {path: 'ready?full=1', port: http}",
		"httpGet: {path: /ready, port: https, scheme: HTTPS}", "httpGet: {path: /ready, port: 9000}",
		"httpGet: {path: /ready, port: http, httpHeaders: [{name: Host, value: shop.example}]}",
		"httpGet: {path: /ready, port: http, httpHeaders: [{name: Cookie, value: a}]}",
		"tcpSocket: {port: http}", "tcpSocket: {port: 5432}", "grpc: {port: 9000}", "exec: {command: [ok]}")
	timing := pick(r, "", ", periodSeconds: 1, failureThreshold: 1", ", periodSeconds: 600, timeoutSeconds: 900, failureThreshold: 30", ", timeoutSeconds: 10")
	return app("ports: [{name: http, containerPort: 8080}, {name: https, containerPort: 8443}, {containerPort: 5432}, {containerPort: 5353, protocol: UDP}], " +
		"readinessProbe: {" + probe + timing + "}")
}

func randomSpec(r *rand.Rand) expose.Spec {
	web := expose.Port{Name: "http", Port: 80, TargetPort: pick(r, intstr.FromString("http"), intstr.FromInt32(8080))}
	web.Check = sometimes(r, &healthprobe.Check{Protocol: healthprobe.HTTP, Path: pick(r, "/", "/mine")})
	route := &expose.Route{Class: "edge", Service: "shop", Port: 80}
	secure := pick(r,
		expose.Port{TargetPort: web.TargetPort, Check: web.Check, TLS: &expose.TLS{At: expose.AtLoadBalancer, Secret: "tls"}},
		expose.Port{TargetPort: web.TargetPort, Check: web.Check, TLS: &expose.TLS{At: expose.AtLoadBalancer, Managed: true}},
		expose.Port{TargetPort: intstr.FromString("https"), TLS: &expose.TLS{At: expose.AtBackend}},
		expose.Port{TargetPort: intstr.FromString("https"), TLS: &expose.TLS{At: pick(r, expose.AtIngress, expose.AtGateway), Secret: "tls", Route: route}})
	secure.Name, secure.Port = "https", 443
	database, dns := expose.Port{Name: "db", Port: 5432}, expose.Port{Name: "dns", Port: 53, TargetPort: intstr.FromInt32(5353), Protocol: corev1.ProtocolUDP}
	return expose.Spec{
		Namespace: "default", Name: "web", Selector: map[string]string{"app": "web"},
		Ports:         pick(r, []expose.Port{web}, []expose.Port{secure}, []expose.Port{web, secure}, []expose.Port{web, database}, []expose.Port{database}, []expose.Port{web, dns}),
		Scope:         pick(r, expose.Public, expose.Public, expose.Internal),
		TrafficPolicy: sometimes(r, corev1.ServiceExternalTrafficPolicyLocal),
		IPFamilies:    sometimes(r, pick(r, []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}, []corev1.IPFamily{corev1.IPv6Protocol})),
		ProxyProtocol: sometimes(r, true),
		SourceRanges:  sometimes(r, []netip.Prefix{netip.MustParsePrefix("198.51.100.0/24")}),
		StaticIP:      sometimes(r, &expose.StaticIP{Reserve: "shop"}),
		DNS:           pick(r, nil, &expose.DNS{Names: []string{"shop.example"}}, &expose.DNS{Names: []string{"shop.example"}}),
	}
}

// prepare makes up what the cloud would have prepared.
func prepare(target expose.Target, in expose.Input) (p expose.Prepared, err error) {
	needs, err := target.Validate(in)
	for i, need := range needs.Addresses {
		a := expose.Address{Scope: in.Spec.Scope, Addr: netip.AddrFrom4([4]byte{203, 0, 113, byte(i + 1)})}
		if in.Spec.Scope == expose.Internal {
			a.Addr = netip.AddrFrom4([4]byte{10, 0, 0, byte(i + 1)})
		}
		if need.Family == corev1.IPv6Protocol {
			a.Addr = netip.MustParseAddr("2001:db8::1")
		}
		a.Name, a.ID = need.Name, fmt.Sprintf("eipalloc-%017d", i)
		if target.Traits().Name == "azure" {
			a.ID = "/subscriptions/0/resourceGroups/edge/providers/Microsoft.Network/publicIPAddresses/" + need.Name
		}
		p.Addresses = append(p.Addresses, a)
	}
	if needs.Balancer != "" {
		p.Balancer = &expose.Balancer{Resource: expose.Resource{ID: "1", Name: needs.Balancer}}
	}
	if needs.Certificates {
		p.Certificates = map[int32]expose.Certificate{443: {Resource: expose.Resource{ID: "arn:aws:acm:eu-west-1:123456789012:certificate/0", Name: "shop"}}}
	}
	return p, err
}

func TestRenderedObjectsLintClean(t *testing.T) {
	for _, target := range targets() {
		name := target.Traits().Name
		t.Run(name, func(t *testing.T) {
			r, rendered := rand.New(rand.NewPCG(1, 2)), 0
			for range 250 {
				pods, spec := randomPods(r), randomSpec(r)
				text, err := render(target, spec, pods)
				if errors.Is(err, expose.ErrUnsupported) || errors.Is(err, expose.ErrInvalid) {
					continue
				} else if err != nil {
					t.Fatal(err)
				}
				rendered++
				for _, input := range []string{text, text + pods} {
					if findings := run(t, name, input); len(findings) > 0 {
						t.Fatalf("%v\nin\n%s", findings, input)
					}
				}
			}
			if t.Logf("%d Specs rendered", rendered); rendered < 15 {
				t.Errorf("only %d Specs were rendered", rendered)
			}
		})
	}
}

func render(target expose.Target, spec expose.Spec, pods string) (string, error) {
	in, err := expose.Resolve(spec, nil, must(manifest.Read([]manifest.File{{Data: []byte(pods)}}, "")).Pods())
	if err != nil {
		return "", err
	}
	in.Owner = "test"
	if in.Prepared, err = prepare(target, in); err != nil {
		return "", err
	}
	rendered, err := expose.Render(target, in)
	if err != nil {
		return "", err
	}
	return string(must(yaml.Marshal(must(rendered.List())))), nil
}
