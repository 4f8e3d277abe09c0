package expose_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"testing"

	"sigs.k8s.io/randfill"
	"sigs.k8s.io/yaml"

	"github.com/lbkit/lbkit/expose"
)

func TestValidate(t *testing.T) {
	const route = "route: {class: edge, service: web, port: 80}"
	tests := []struct{ fields, says string }{
		{"", ""},
		{"dns: {names: ['*.Example.com.', example.com]}", ""},
		{"ports: [{port: 53}, {port: 53, protocol: UDP}]", ""},
		{"ports: [{port: 443, tls: {at: Gateway, secret: s, " + route + "}}]", ""},
		{"scope: ''", "scope"},
		{"scope: public", "Public"},
		{"name: A_b", "A_b"},
		{"namespace: ''", "namespace is missing"},
		{"from: ''", "exactly one"},
		{"adopt: true", "exactly one"},
		{"from: ''\nselector: {app: web}", "needs ports"},
		{"ports: [{port: 80, appProtocol: kubernetes.io/h2c}]", ""},
		{"ports: [{port: 80, appProtocol: 'a b'}]", "appProtocol"},
		{"from: ''\nadopt: true\nports: [{port: 80, appProtocol: https}]", "keeps its own appProtocol"},
		{"trafficPolicy: local", "Local"},
		{"ipFamilies: [IPv4, IPv4]", "twice"},
		{"sourceRanges: [10.0.0.1/8]", "10.0.0.0/8"},
		{"staticIP: {}", "staticIP"},
		{"staticIP: {reserve: a, ids: [b]}", "staticIP"},
		{"staticIP: {addresses: ['0.0.0.0']}", "no address"},
		{"dns: {names: [192.0.2.1]}", "192.0.2.1"},
		{"dns: {names: [api]}", "fully qualified"},
		{"dns: {names: ['a.*.example.com']}", "a.*.example.com"},
		{"dns: {names: [a.example.com, A.example.com.]}", "twice"},
		{"annotations: {lbkit/inventory: x}", "lbkit's own"},
		{"ports: [{port: 0}]", "1-65535"},
		{"ports: [{port: 80}, {port: 80, protocol: TCP}]", "twice"},
		{"ports: [{port: 80, check: {protocol: HTTP}}]", "path"},
		{"ports: [{port: 443, tls: {}}]", "LoadBalancer, Ingress, Gateway or Backend"},
		{"ports: [{port: 443, protocol: UDP, tls: {at: Backend}}]", "TCP"},
		{"ports: [{port: 443, tls: {at: LoadBalancer}}]", "exactly one"},
		{"ports: [{port: 443, tls: {at: LoadBalancer, managed: true}}]", "dns.names"},
		{"ports: [{port: 443, tls: {at: LoadBalancer, secret: s, issuer: {name: i}}}]", "issuer"},
		{"ports: [{port: 443, tls: {at: Ingress, secret: s}}]", "route is missing"},
		{"ports: [{port: 443, tls: {at: Ingress, secret: s, route: {service: web, port: 80}}}]", "class is missing"},
		{"ports: [{port: 443, tls: {at: Ingress, secret: s, issuer: {name: i}, " + route + "}}]", "dns.names"},
		{"dns: {label: a}\nports: [{port: 443, tls: {at: Backend, secret: s}}]", "staticIP"},
	}
	for _, tt := range tests {
		t.Run(tt.fields, func(t *testing.T) {
			spec := plainSpec()
			if err := yaml.UnmarshalStrict([]byte(tt.fields), &spec); err != nil {
				t.Fatal(err)
			}
			before := spec.DeepCopy()
			if err := spec.Validate(); tt.says != "" {
				wantError(t, err, expose.ErrInvalid, tt.says)
			} else if err != nil {
				t.Error(err)
			}
			if !reflect.DeepEqual(&spec, before) {
				t.Errorf("Validate changed the spec to %+v", spec)
			}
		})
	}
}

// A field added to Spec without a line in DeepCopyInto shows as shared memory.
func TestDeepCopySharesNothing(t *testing.T) {
	var spec expose.Spec
	randfill.NewWithSeed(1).NilChance(0).NumElements(1, 2).Fill(&spec)
	clone := spec.DeepCopy()
	if a, b := must(json.Marshal(spec)), must(json.Marshal(clone)); string(a) != string(b) {
		t.Errorf("the copy is %s; want %s", b, a)
	}
	var walk func(path string, a, b reflect.Value)
	walk = func(path string, a, b reflect.Value) {
		kind := a.Kind()
		if (kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice) && a.Pointer() == b.Pointer() {
			t.Errorf("%s is shared, or was not filled", path)
			return
		}
		switch {
		case kind == reflect.Pointer:
			walk(path, a.Elem(), b.Elem())
		case kind == reflect.Slice:
			walk(path+"[0]", a.Index(0), b.Index(0))
		case kind == reflect.Struct && a.Type().PkgPath() != reflect.TypeFor[netip.Addr]().PkgPath():
			for i := range a.NumField() {
				walk(fmt.Sprint(path, ".", a.Type().Field(i).Name), a.Field(i), b.Field(i))
			}
		}
	}
	walk("Spec", reflect.ValueOf(spec), reflect.ValueOf(*clone))
}
