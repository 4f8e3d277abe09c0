package main

import "testing"

func TestEndpoint(t *testing.T) {
	const balanced = "type: LoadBalancer, " + webPort
	status := func(entries string) string { return "status: {loadBalancer: {ingress: [" + entries + "]}}\n" }
	warning := func(name string) string {
		return object("v1", "Event", name, "type: Warning\nreason: SyncLoadBalancerFailed\nmessage: quota of "+name+"\ninvolvedObject: {kind: Service, namespace: store, name: "+name+"}")
	}
	runScenarios(t, []scenario{
		{"a blank entry", service(balanced) + status("{}") + warning("other"),
			[]step{{args: "endpoint", want: `[{object: Service store/api, state: pending, reason: NoAddress, endpoints: [], preferred: ""}]`}}},
		{"a controller's error", service(balanced) + warning("api"), []step{{args: "endpoint", want: `[{state: failed}]`, says: says("quota of api")}}},
		{"only a hostname", service(balanced) + status("{hostname: lb.example.net}"), []step{
			{args: "endpoint", want: `[{state: assigned, preferred: lb.example.net}]`},
			{args: "endpoint", says: says("  endpoint: lb.example.net\n")},
		}},
		{"the private address first", service(balanced) + status(`{ip: 172.16.0.9}, {ip: "2001:db8::9"}, {ip: 192.0.2.9}`),
			[]step{{args: "endpoint", want: `[{state: assigned, preferred: 192.0.2.9, endpoints: [172.16.0.9, "2001:db8::9", 192.0.2.9]}]`}}},
		{"another address than was asked for", service("loadBalancerIP: 192.0.2.1, "+balanced) + status("{ip: 192.0.2.9}"),
			[]step{{args: "endpoint", want: `[{state: stale}]`, never: `[{endpoint: 192.0.2.9}]`}}},
		{"asked for in an annotation", annotatedService("service.beta.kubernetes.io/azure-load-balancer-ipv4: 192.0.2.1", balanced) + status("{ip: 192.0.2.9}"), []step{
			{args: "endpoint", want: `[{state: assigned}]`},
			{args: "endpoint --target azure", want: `[{state: stale}]`},
		}},
		{"an Ingress and a Gateway", ingress("{}") + status("{ip: 192.0.2.9}") +
			object("gateway.networking.k8s.io/v1", "Gateway", "gate", "status: {addresses: [{value: 192.0.2.8}]}") +
			object("networking.istio.io/v1", "Gateway", "mesh", "spec: {}"),
			[]step{{args: "endpoint", count: 2, want: `[{object: Ingress store/door, preferred: 192.0.2.9}, {object: Gateway store/gate, preferred: 192.0.2.8}]`}}},
	})
}
