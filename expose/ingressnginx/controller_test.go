package ingressnginx_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/ingressnginx"
	"github.com/lbkit/lbkit/expose/lint"
	"github.com/lbkit/lbkit/providers/aws/awstarget"
	"github.com/lbkit/lbkit/providers/azure/azuretarget"
	"github.com/lbkit/lbkit/providers/gce/gcetarget"
	"github.com/lbkit/lbkit/providers/hetzner/hetznertarget"
)

type (
	controller = ingressnginx.Controller
	port       = ingressnginx.Port
	words      = map[string]string
)

var (
	hetzner = hetznertarget.New(hetznertarget.Config{})
	azure   = azuretarget.New(azuretarget.Config{})
	nlb     = awstarget.NLBIP(awstarget.Config{})
	dns     = port{Port: 53, Protocol: corev1.ProtocolUDP, Namespace: "kube-system", Service: "dns"}
)

func declare(edit func(*controller)) controller {
	c := controller{
		Spec:  expose.Spec{Namespace: "ingress-nginx", Name: "ingress-nginx-controller", Scope: expose.Public},
		Ports: []port{{Port: 5432, Namespace: "shop", Service: "db", ServicePort: intstr.FromInt32(80)}},
	}
	if edit != nil {
		edit(&c)
	}
	return c
}

func withProxy(c *controller) { c.Spec.ProxyProtocol = true }

func valuesOf(t *testing.T, c controller, target expose.Target) ingressnginx.Values {
	t.Helper()
	values, err := c.Values(target, expose.Prepared{})
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func at(values ingressnginx.Values, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(values, strings.Split(path, ">")...)
	return value
}

func TestRefusals(t *testing.T) {
	add := func(p port) func(*controller) { return func(c *controller) { c.Ports = append(c.Ports, p) } }
	tests := []struct {
		name   string
		target expose.Target
		edit   func(*controller)
		want   error
		says   string
	}{
		{"a reserved port", hetzner, func(c *controller) { c.Ports[0].Port = 10254 }, expose.ErrInvalid, "its health check"},
		{"a reserved port over UDP", azure, add(port{Port: 443, Protocol: "UDP", Namespace: "a", Service: "b"}), expose.ErrInvalid, "HTTPS"},
		{"a port twice", hetzner, add(port{Port: 5432, Protocol: "TCP", Namespace: "a", Service: "b"}), expose.ErrInvalid, "twice"},
		{"no port", hetzner, func(c *controller) { c.Ports[0].Port = 0 }, expose.ErrInvalid, "1 to 65535"},
		{"SCTP", hetzner, func(c *controller) { c.Ports[0].Protocol = "SCTP" }, expose.ErrInvalid, "TCP or UDP"},
		{"no namespace", hetzner, func(c *controller) { c.Ports[0].Namespace = "" }, expose.ErrInvalid, "namespace"},
		{"a field smuggled into a name", hetzner, func(c *controller) { c.Ports[0].ServicePort = intstr.FromString("80:PROXY") }, expose.ErrInvalid, "80:PROXY"},
		{"PROXY over UDP", azure, func(c *controller) { c.Ports[0].Protocol, c.Ports[0].ProxyToBackend = "UDP", true }, expose.ErrInvalid, "only TCP"},
		{"a stream port in the Spec", hetzner, func(c *controller) { c.Spec.Ports = []expose.Port{{Port: 22}} }, expose.ErrInvalid, "with its backend"},
		{"adopting what Helm owns", hetzner, func(c *controller) { c.Spec.Adopt = true }, expose.ErrInvalid, "the chart makes the Service"},
		{"an address that was not prepared", hetzner, func(c *controller) { c.Spec.StaticIP = &expose.StaticIP{Reserve: "ip"} }, expose.ErrInvalid, "Prepare"},
		{"no target", nil, nil, expose.ErrInvalid, "Target"},
		{"what the target refuses", hetzner, add(dns), expose.ErrUnsupported, "UDP port 53"},
		{"a target that serves an Ingress", gcetarget.Ingress(gcetarget.Config{}), func(c *controller) {
			c.Ports, c.Spec.Ports = nil, []expose.Port{{Port: 80}}
		}, expose.ErrUnsupported, "serves a Service"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := declare(tt.edit).Values(tt.target, expose.Prepared{})
			if !errors.Is(err, tt.want) || !strings.Contains(err.Error(), tt.says) {
				t.Errorf("Values: %v; want %q, saying %q", err, tt.want, tt.says)
			}
		})
	}
}

func TestEntriesDecodeExactlyWhenTheBalancerSends(t *testing.T) {
	for proxy, want := range map[bool]words{
		false: {"5432": "shop/db:80", "53": "shop/mail:smtp::PROXY"},
		true:  {"5432": "shop/db:80:PROXY", "53": "shop/mail:smtp:PROXY:PROXY"},
	} {
		tcp, udp, err := declare(func(c *controller) {
			c.Spec.ProxyProtocol = proxy
			c.Ports = append(c.Ports, dns, port{Port: 53, Namespace: "shop", Service: "mail", ServicePort: intstr.FromString("smtp"), ProxyToBackend: true})
		}).ConfigMaps()
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]words{want, {"53": "kube-system/dns:53"}}, []words{tcp.Data, udp.Data}); diff != "" {
			t.Errorf("with PROXY %t (-want +got):\n%s", proxy, diff)
		}
	}
}

func TestValues(t *testing.T) {
	const service, aws = "controller>service>", "controller>service>annotations>service.beta.kubernetes.io/aws-load-balancer-"
	type paths = map[string]any
	tests := []struct {
		name   string
		target expose.Target
		edit   func(*controller)
		want   paths
	}{
		{"PROXY off is written", hetzner, nil, paths{
			"tcp>5432": "shop/db:80", "udp": nil, "controller>tcp": nil, "controller>config>use-proxy-protocol": "false",
			service + "annotations>load-balancer.hetzner.cloud/uses-proxyprotocol": "false",
		}},
		{"pods are checked at their health port", nlb, nil, paths{aws + "healthcheck-path": "/healthz", aws + "healthcheck-port": "10254"}},
		{"but not with a PROXY header", nlb, withProxy, paths{
			aws + "healthcheck-protocol": "TCP", aws + "healthcheck-path": nil, "controller>config>use-proxy-protocol": "true",
		}},
		{"nor through a port that the chart cannot add", azure, func(c *controller) { c.Ports = append(c.Ports, dns) }, paths{
			service + "annotations>service.beta.kubernetes.io/port_80_health-probe_protocol": "tcp",
			service + "annotations>service.beta.kubernetes.io/port_10254_no_lb_rule":         nil,
			"udp>53": "kube-system/dns:53",
		}},
		{"TLS at the load balancer reaches the plain port", hetzner, func(c *controller) {
			c.Ports, c.Spec.Ports = nil, []expose.Port{{Port: 443, TLS: &expose.TLS{At: expose.AtLoadBalancer, Certificate: "shop"}}}
		}, paths{service + "enableHttp": false, service + "enableHttps": true, service + "targetPorts>https": "http"}},
		{"fields of the Service", azure, func(c *controller) {
			c.Spec.TrafficPolicy, c.Spec.SourceRanges = "Local", []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
			c.Spec.IPFamilies = []corev1.IPFamily{"IPv4", "IPv6"}
		}, paths{
			service + "externalTrafficPolicy": "Local", service + "loadBalancerSourceRanges": []any{"192.0.2.0/24"},
			service + "ipFamilies": []any{"IPv4", "IPv6"}, service + "ipFamilyPolicy": "RequireDualStack",
		}},
		{"an annotation is no template", hetzner, func(c *controller) { c.Spec.Annotations = words{"note": "{{ .Release }}"} },
			paths{service + "annotations>note": `{{"{{"}} .Release }}`}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			values := valuesOf(t, declare(tt.edit), tt.target)
			file, err := values.YAML()
			if err != nil {
				t.Fatal(err)
			}
			for path, want := range tt.want {
				if got := at(values, path); !cmp.Equal(got, want) {
					t.Errorf("%s is %v; want %v, in\n%s", path, got, want, file)
				}
			}
			if findings, err := lint.Run(tt.target, []lint.Input{{Name: "values.yaml", Data: file}}, lint.Options{}); err != nil || len(findings) > 0 {
				t.Errorf("lint: %v, %v; want nothing", findings, err)
			}
		})
	}
}

func TestTheDeclarationIsNotChanged(t *testing.T) {
	edit := func(c *controller) {
		c.Spec.ProxyProtocol, c.Spec.Ports = true, []expose.Port{{Port: 443}}
		c.Ports = append(c.Ports, port{Port: 22, Namespace: "git", Service: "ssh"})
	}
	c := declare(edit)
	valuesOf(t, c, hetzner)
	if diff := cmp.Diff(declare(edit), c); diff != "" {
		t.Errorf("Values changed its receiver:\n%s", diff)
	}
}

func TestGateway(t *testing.T) {
	objects, err := declare(func(c *controller) { c.Ports[0].Port = 443; c.Ports = append(c.Ports, dns) }).Gateway("edge", "envoy")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, o := range objects {
		got = append(got, o.GetKind()+" "+o.GetNamespace()+"/"+o.GetName())
	}
	want := []string{"Gateway ingress-nginx/edge", "UDPRoute kube-system/ingress-nginx-edge-udp-53", "TCPRoute shop/ingress-nginx-edge-tcp-443"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("objects (-want +got):\n%s", diff)
	}
	listeners := at(objects[0].Object, "spec>listeners").([]any)
	for i, r := range objects[1:] {
		listener, parent := listeners[i].(map[string]any), at(r.Object, "spec>parentRefs").([]any)[0].(map[string]any)
		admits := at(listener, "allowedRoutes>namespaces>selector>matchLabels>kubernetes.io/metadata.name")
		if parent["sectionName"] != listener["name"] || parent["namespace"] != "ingress-nginx" || admits != r.GetNamespace() {
			t.Errorf("the listener %v does not take the route %v", listener, r.Object)
		}
	}

	for says, edit := range map[string]func(*controller){
		"proxyProtocol is not supported":    withProxy,
		"proxyToBackend on port 5432":       func(c *controller) { c.Ports[0].ProxyToBackend = true },
		"give its number":                   func(c *controller) { c.Ports[0].ServicePort = intstr.FromString("sql") },
		"a list of 0 ports":                 func(c *controller) { c.Ports = nil },
		"it is declared twice":              func(c *controller) { c.Ports = append(c.Ports, c.Ports[0]) },
		`the namespace "" is invalid for a`: func(c *controller) { c.Spec.Namespace = "" },
	} {
		if _, err := declare(edit).Gateway("edge", "envoy"); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("Gateway: %v; want %q", err, says)
		}
	}
}
