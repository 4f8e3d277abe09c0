package main

import (
	"strings"
	"testing"
)

const (
	getsUp      = `[{service: store/api, fidelity: exact, notes: [], check: {protocol: HTTP, port: 3000, path: /up}}]`
	fallsBack   = `[{fidelity: fallback, notes: [{}], check: {protocol: TCP, port: 3000}}]`
	gatekeeper  = `name: gate, ports: [{name: gate, containerPort: 7000}], readinessProbe: {httpGet: {path: /open, port: 7000}}`
	toGate      = `ports: [{port: 80, targetPort: gate}]`
	getsOpen    = `[{check: {protocol: HTTP, port: 7000, path: /open}}]`
	adminProbe  = `{httpGet: {path: /up, port: 3001}}`
	twoToServer = `ports: [{name: web, port: 80, targetPort: main}, {name: tls, port: 443, targetPort: 3443}]`
)

func ingress(spec string) string {
	return object("networking.k8s.io/v1", "Ingress", "door", "spec: "+spec)
}

func pod(name, metadata, path string) string {
	return object("v1", "Pod", name+", labels: {run: api}, "+metadata, "spec: {containers: ["+server("{httpGet: {port: 3000, path: "+path+"}}")+"]}")
}

func TestProbeFindsTheProbe(t *testing.T) {
	const older, newer = `creationTimestamp: "2026-01-01T00:00:00Z"`, `creationTimestamp: "2026-01-02T00:00:00Z"`
	runScenarios(t, []scenario{
		{"each calls the port something else", plainApp() + ingress(`{defaultBackend: {service: {name: api, port: {name: web}}}}`), []step{
			{args: "probe --ingress door", count: 1, want: getsUp},
			{args: "probe", want: `[{port: 80, check: {intervalSeconds: 10, timeoutSeconds: 1, healthyThreshold: 1, unhealthyThreshold: 3}}]`},
			{args: "probe", says: says("store/api port 80: exact, HTTP :3000/up (every 10 s, timeout 1 s, up after 1, down after 3, status 200-399)\n")},
			{args: "probe -o yaml", says: says("  fidelity: exact\n")},
		}},
		{"numbers lead to a named probe", service(`ports: [{port: 80, targetPort: 3000}]`) + probedBy(httpProbe) + ingress(`{defaultBackend: {service: {name: api, port: {number: 80}}}}`),
			[]step{{args: "probe --ingress store/door", want: getsUp}}},
		{"no targetPort", service(`ports: [{port: 3000}]`) + probedBy(httpProbe), []step{{args: "probe", want: getsUp}}},
		{"no containerPort", service(`ports: [{port: 80, targetPort: 3000}]`) + workload(`containers: [{name: a, readinessProbe: {httpGet: {path: /up, port: 3000}}}]`),
			[]step{{args: "probe", want: getsUp}}},
		{"a proxy beside the server", service(toGate) + workload(`containers: [`+server(httpProbe)+`, {`+gatekeeper+`}]`), []step{{args: "probe", want: getsOpen}}},
		{"a native sidecar", service(toGate) + workload(`containers: [`+server(httpProbe)+`], initContainers: [{restartPolicy: Always, `+gatekeeper+`}]`), []step{{args: "probe", want: getsOpen}}},
		{"two revisions", service(webPort) + pod("b", older, "/old") + pod("a", newer, "/up"),
			[]step{{args: "probe", want: `[{notes: [{code: PodsDisagree}], check: {path: /up}}]`}}},
		{"the old one is leaving", service(webPort) + pod("b", older+`, deletionTimestamp: "2026-01-03T00:00:00Z"`, "/old") + pod("a", newer, "/up"),
			[]step{{args: "probe", want: getsUp}}},
		{"a port that leads nowhere", service(`ports: [{name: a, port: 80, targetPort: mian}, {name: b, port: 81, targetPort: main}]`) + probedBy(httpProbe), []step{
			{args: "probe --target azure", exit: exitFailed, count: 2, want: `[{service: store/api, port: 80}, {port: 81, check: {}}]`, never: `[{port: 80, check: {}}]`, says: says(`"error": `, "mian")},
			{args: "probe --port b", count: 1, want: getsUp},
		}},
		{"an Ingress with many paths", plainApp() + ingress(`{rules: [{}, {http: {paths: [{backend: {service: {name: api, port: {number: 80}}}},
  {backend: {service: {name: api, port: {name: web}}}}, {backend: {service: {name: gone, port: {number: 80}}}},
  {backend: {service: {name: redirect, port: {name: use-annotation}}}}, {backend: {resource: {kind: Bucket, name: b}}}]}}]}`), []step{
			{args: "probe --ingress door", exit: exitFailed, count: 2, want: getsUp, says: says(`no Service "store/gone"`)},
			{args: "probe --ingress door --service api", count: 1, want: getsUp},
		}},
		{"one name in two namespaces", plainApp() + strings.ReplaceAll(plainApp(), "store", "staging"), []step{
			{args: "probe --service api", count: 2, want: getsUp},
			{args: "probe --service store/api", count: 1, want: getsUp},
			{args: "probe --service api -n store", count: 1, want: getsUp},
			{args: "render --service api --target azure", exit: exitUsage, says: says("several namespaces")},
			{args: "probe --service apy", exit: exitUsage, says: says(`the nearest is "store/api"`)},
			{args: "probe --port 3000", exit: exitUsage, says: says("--port")},
		}},
		{"no Service", probedBy(httpProbe), []step{{args: "probe", want: `[]`, says: says("no Service")}}},
	})
}

func TestProbeFitsToTargets(t *testing.T) {
	runScenarios(t, []scenario{
		{"a probe on another port", service(webPort) + probedBy(adminProbe), []step{
			{args: "probe", want: `[{check: {protocol: HTTP, port: 3001, path: /up}}]`},
			{args: "probe --target aws-nlb-ip", want: `[{check: {protocol: HTTP, port: 3001, path: /up}}]`},
			{args: "probe --target aws-nlb-ip --proxy-protocol", want: fallsBack},
			{args: "probe --target hetzner", want: fallsBack},
		}},
		{"faster than clouds allow", service(webPort) + probedBy(`{httpGet: {path: /up, port: main}, periodSeconds: 1, failureThreshold: 1}`), []step{
			{args: "probe --target aws-nlb-ip", want: `[{fidelity: adjusted, check: {path: /up, intervalSeconds: 5, timeoutSeconds: 2, healthyThreshold: 2, unhealthyThreshold: 2}}]`},
			{args: "probe --target azure", want: `[{fidelity: adjusted, check: {path: /up, intervalSeconds: 5, unhealthyThreshold: 2}}]`},
			{args: "probe --target azure --azure-shared-probe", want: `[{fidelity: delegated}]`},
			{args: "probe --target gce-l4", want: `[{fidelity: delegated}]`, never: `[{check: {}}]`},
		}},
		{"a command", service(webPort) + probedBy(`{exec: {command: [ready]}}`), []step{{args: "probe", want: fallsBack}}},
		{"gRPC", service(webPort) + probedBy(`{grpc: {port: 3000, service: orders}}`), []step{
			{args: "probe", want: `[{check: {protocol: GRPC, port: 3000, service: orders}}]`},
			{args: "probe --target gce-gateway", want: `[{check: {protocol: GRPC, port: 3000}}]`},
			{args: "probe --target azure", want: fallsBack},
			{args: "probe --target gce-ingress", want: `[{fidelity: unsupported}]`},
		}},
		{"a Host header", service(webPort) + probedBy(`{httpGet: {port: main, httpHeaders: [{name: host, value: api.example}]}}`), []step{
			{args: "probe", want: `[{check: {protocol: HTTP, host: api.example}}]`},
			{args: "probe --target hetzner", want: `[{check: {protocol: HTTP, host: api.example}}]`},
			{args: "probe --target azure", want: fallsBack},
		}},
		{"a cookie", service(webPort) + probedBy(`{httpGet: {port: main, httpHeaders: [{name: Cookie, value: a=b}]}}`),
			[]step{{args: "probe --target azure", want: fallsBack, says: says("Cookie")}}},
		{"an ingress controller with policy Local", service(`type: LoadBalancer, externalTrafficPolicy: Local, `+twoToServer) + probedBy(adminProbe), []step{
			{args: "probe --service api", count: 2, want: `[{port: 80, check: {port: 3001}}, {port: 443, check: {port: 3001}}]`},
			{args: "probe --target aws-legacy-nlb", want: `[{fidelity: delegated}]`, never: `[{check: {}}]`},
			{args: "lint --target aws-legacy-nlb", never: `[{severity: error}]`},
		}},
		{"one port is fitted with the others", service(twoToServer) + probedBy(httpProbe),
			[]step{{args: "probe --target hetzner --port 80", count: 1, want: `[{fidelity: fallback, notes: [{code: PortsDisagree}]}]`}}},
	})
}

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	found := []step{{args: "probe", count: 1, want: getsUp}}
	runScenarios(t, []scenario{
		{"from a chart", "---\n# Source: none.yaml\n" + object("example.com/v1", "Monitor", "api", "spec: {}") + plainApp() + "---\n", found},
		{"from Windows", "\ufeff" + strings.ReplaceAll(plainApp(), "\n", "\r\n"), found},
		{"from before Kubernetes 1.16", strings.ReplaceAll(plainApp(), "apps/v1", "apps/v1beta1") + object("extensions/v1beta1", "Ingress", "door", "spec: {backend: {serviceName: api, servicePort: web}}"),
			[]step{{args: "probe --ingress door", want: getsUp}}},
		{"without a namespace", strings.ReplaceAll(plainApp(), "namespace: store, ", ""), []step{
			{args: "probe", want: `[{service: default/api}]`},
			{args: "probe -n store", want: getsUp},
		}},
		{"with a key twice", service(`ports: [{port: 81, port: 80, targetPort: main}]`) + probedBy(httpProbe),
			[]step{{args: "probe", want: getsUp, says: says(`<stdin>:5: warning: key "port" is given twice`)}}},
		{"not YAML", "a: [\n", []step{
			{args: "probe", exit: exitUsage, says: says("<stdin>:")},
			{args: "lint --target azure", exit: exitUsage, says: says("<stdin>:")},
		}},
	})
}
