package lint_test

import (
	"strings"
	"testing"
)

const proxied = located + hcloud + "uses-proxyprotocol: 'true'"

func values(annotations, useProxy, rest string) string {
	return "controller:\n  config: {use-proxy-protocol: " + useProxy + "}\n  service: {annotations: {" + annotations + "}}\n" + rest + "\n"
}

func TestChartValues(t *testing.T) {
	const bare, decoded = "tcp: {7687: 'db/graph:7687'}", "tcp: {7687: 'db/graph:7687:PROXY'}"
	nested := func(by string) string {
		return by + strings.ReplaceAll(values(proxied, "true", bare), "\n", "\n"+by)
	}
	check(t, []ruleCase{
		{"correct", "hetzner", values(proxied, "true", decoded), ""},
		{"correct without PROXY", "hetzner", values(located, "false", bare), ""},
		{"bare boolean, which the chart quotes", "hetzner", values(located+hcloud+"uses-proxyprotocol: true", "'true'", decoded), ""},
		{"entries alone", "hetzner", bare, ""},
		{"decoding entries alone", "hetzner", decoded, ""},
		{"not decoded", "hetzner", values(proxied, "true", bare), "ProxyProtocolMismatch"},
		{"only encoded", "hetzner", values(proxied, "true", "tcp: {7687: 'db/graph:7687::PROXY'}"), "ProxyProtocolMismatch"},
		{"not decoded, load balancer unknown", "hetzner", values("", "true", bare), "ProxyProtocolMismatch"},
		{"decoded in vain", "hetzner", values(located, "false", decoded), "ProxyProtocolMismatch"},
		{"HTTP does not decode", "hetzner", values(proxied, "false", ""), "ProxyProtocolMismatch"},
		{"HTTP decodes in vain", "hetzner", values(located, "true", ""), "ProxyProtocolMismatch?"},
		{"setting in another file", "hetzner", "controller: {service: {annotations: {" + proxied + "}}}\n" + decoded + "\n---\n" + values("", "true", ""), ""},
		{"under controller", "hetzner", values(proxied, "true", "  "+decoded), "MisplacedValues"},
		{"the chart's own controller.tcp", "hetzner", values(proxied, "true", "  tcp: {configMapNamespace: '', annotations: {}}"), ""},
		{"reserved port", "", "tcp: {443: 'db/graph:7687'}", "InvalidEntry"},
		{"reserved port moved", "", "controller: {extraArgs: {https-port: 8443}}\ntcp: {443: 'db/graph:7687'}", ""},
		{"no namespace", "", "tcp: {7687: 'graph:7687'}", "InvalidEntry"},
		{"a list", "", values("", "false", "tcp: [{7687: 'db/graph:7687'}]"), "InvalidEntry"},
		{"a template", "", "tcp: {7687: '{{ .Release.Namespace }}/graph:7687'}", ""},
		{"key twice", "", "tcp:\n  1: a/b:1\n  '1': a/b:2", "DuplicateKey"},
		{"backend lacks the port", "", "tcp: {7687: 'default/web:7687'}\n" + service("", "{port: 80}"), "PortNotFound"},
		{"the target's annotations", "hetzner", values(located+hcloud+"use-proxyprotocol: 'true'", "false", ""), "UnknownAnnotation?"},
		{"the target's protocols", "hetzner", values(located, "false", "udp: {53: 'dns/dns:53'}"), "Unsupported"},
		{"Azure asks for /", "azure", values("service.beta.kubernetes.io/azure-dns-label-name: shop", "false", ""), "HealthCheckMismatch"},
		{"Azure asks for /healthz", "azure", values("service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path: /healthz", "false", bare), ""},
		{"internal Service", "hetzner", "controller: {service: {internal: {enabled: true, annotations: {" + located + hcloud + "nam: a}}}}", "UnknownAnnotation?"},
		{"Service turned off", "hetzner", "controller: {service: {external: {enabled: false}, annotations: {" + hcloud + "nam: a}}}", ""},
		{"as a dependency", "hetzner", "ingress-nginx:\n" + nested("  "), "ProxyProtocolMismatch"},
		{"in a HelmRelease", "hetzner", object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "edge", "", "spec:\n  chart: {spec: {chart: ingress-nginx}}\n  values:\n"+nested("    ")), "ProxyProtocolMismatch"},
		{"in a HelmChart", "hetzner", object("helm.cattle.io/v1", "HelmChart", "edge", "", "spec:\n  chart: ingress-nginx\n  valuesContent: |\n"+nested("    ")), "ProxyProtocolMismatch"},
		{"another controller's chart", "hetzner", "controller: {ingressClass: haproxy, tcp: {1: 'a/b:1'}}\n" + service(located, "{port: 80}"), ""},
	})
}

func TestNginxConfigMaps(t *testing.T) {
	const web, bolt = "{name: http, port: 80}", ", {name: bolt, port: 7687}"
	controller := app("args: [/nginx-ingress-controller, '--configmap=$(POD_NAMESPACE)/main', --tcp-services-configmap, default/ports]")
	maps := func(main, tcp, useProxy, entry string) string {
		return object("v1", "ConfigMap", main, "", "data: {use-proxy-protocol: '"+useProxy+"'}") + object("v1", "ConfigMap", tcp, "", "data: {7687: '"+entry+"'}")
	}
	check(t, []ruleCase{
		{"correct", "hetzner", service(proxied, web+bolt) + controller + maps("main", "ports", "true", "db/graph:bolt:PROXY"), ""},
		{"not decoded", "hetzner", service(proxied, web+bolt) + controller + maps("main", "ports", "true", "db/graph:bolt"), "ProxyProtocolMismatch"},
		{"HTTP does not decode", "hetzner", service(proxied, web+bolt) + controller + maps("main", "ports", "false", "db/graph:bolt:PROXY"), "ProxyProtocolMismatch"},
		{"no port on the Service", "hetzner", service(located, web) + controller + maps("main", "ports", "false", "db/graph:bolt"), "PortNotExposed?"},
		{"found by name", "hetzner", maps("ingress-nginx-controller", "ingress-nginx-tcp", "true", "db/graph:bolt"), "ProxyProtocolMismatch"},
		{"found by the manual's name", "", maps("other", "tcp-services", "true", "db/graph:bolt:proxy-v2"), "InvalidEntry"},
		{"someone else's ConfigMaps", "hetzner", maps("main", "ports", "true", "anything"), ""},
	})
}
