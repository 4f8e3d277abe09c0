package gcetarget_test

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lbkit/lbkit/expose"
)

func TestImportDropsOnlyWhatControllersReport(t *testing.T) {
	for key, want := range map[string]string{
		"service.kubernetes.io/tcp-forwarding-rule":  "",
		"service.kubernetes.io/topology-mode":        "auto",
		"service.kubernetes.io/topology-aware-hints": "auto",
	} {
		svc := parse[*corev1.Service](t, "{metadata: {namespace: shop, name: web, annotations: {"+key+": auto}}, spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80}]}}")
		if spec, err := expose.Import(l4, svc); err != nil || spec.Annotations[key] != want {
			t.Errorf("%s is imported as %q, %v; want %q", key, spec.Annotations[key], err, want)
		}
	}
}

func TestImportRefusesAGatewayThatASpecWouldChange(t *testing.T) {
	const (
		https = "protocol: HTTPS, tls: {certificateRefs: [{name: tls}]"
		plain = "protocol: HTTP"
	)
	for _, tt := range []struct {
		name, gateway, listener, parent, policy string
		refused                                 bool
	}{
		{name: "plain", listener: plain},
		{name: "defaults spelled out", listener: https + ", mode: Terminate}, allowedRoutes: {namespaces: {from: Same}, kinds: [{kind: HTTPRoute}]}", policy: "logConfig: {enabled: false}"},
		{name: "a pre-shared certificate", listener: "protocol: HTTPS, tls: {options: {networking.gke.io/pre-shared-certs: shop}}"},
		{name: "another TLS option", listener: https + ", options: {networking.gke.io/cert-manager-certs: shop}}", refused: true},
		{name: "TLS passed through", listener: https + ", mode: Passthrough}", refused: true},
		{name: "another protocol", listener: "protocol: TCP", refused: true},
		{name: "routes of other namespaces", listener: plain + ", allowedRoutes: {namespaces: {from: All}}", refused: true},
		{name: "client certificates", listener: https + "}", gateway: "tls: {frontend: {default: {validation: {mode: AllowValidOnly}}}}", refused: true},
		{name: "infrastructure", listener: plain, gateway: "infrastructure: {labels: {team: shop}}", refused: true},
		{name: "a route with a second parent", listener: plain, parent: "{name: other}", refused: true},
		{name: "logged checks", listener: plain, policy: "logConfig: {enabled: true}", refused: true},
		{name: "a check of a named port", listener: plain, policy: "config: {type: HTTP, httpHealthCheck: {portSpecification: USE_NAMED_PORT, portName: admin}}", refused: true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			object := func(kind, spec string) expose.Object {
				return parse[*unstructured.Unstructured](t, "{kind: "+kind+", metadata: {namespace: shop, name: web}, spec: {"+spec+"}}")
			}
			_, err := expose.Import(gateway, parse[*corev1.Service](t, "{metadata: {namespace: shop, name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}"),
				object("Gateway", "gatewayClassName: gke-l7-global-external-managed, listeners: [{name: only, port: 8443, "+tt.listener+"}], "+tt.gateway),
				object("HTTPRoute", "parentRefs: [{name: web}, "+tt.parent+"], rules: [{backendRefs: [{name: web, port: 80}]}]"),
				object("HealthCheckPolicy", "targetRef: {kind: Service, name: web}, default: {"+tt.policy+"}"))
			if errors.Is(err, expose.ErrUnsupported) != tt.refused || !tt.refused && err != nil {
				t.Errorf("Import: %v; want a refusal = %t", err, tt.refused)
			}
		})
	}
}
