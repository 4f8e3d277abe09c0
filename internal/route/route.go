// Package route builds Ingress and Gateway API objects.
//
// Fields that the API server would default inside a list are written out: lists
// are applied whole, and would otherwise never compare equal.
package route

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const gatewayGroup = "gateway.networking.k8s.io"

// Map is a JSON object. Its values must be JSON types, with int64 for integers.
type Map = map[string]any

// Kind returns the group and version in which lbkit writes the kind: Service,
// Ingress, cert-manager's Certificate, or one of Gateway API.
func Kind(kind string) schema.GroupVersionKind {
	group := gatewayGroup
	switch kind {
	case "Service":
		group = ""
	case "Ingress":
		group = "networking.k8s.io"
	case "Certificate":
		group = "cert-manager.io"
	}
	return schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}
}

// Object returns an object with the given spec.
func Object(gvk schema.GroupVersionKind, name string, annotations map[string]string, spec Map) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: Map{"spec": spec}}
	u.SetGroupVersionKind(gvk)
	u.SetName(name)
	if len(annotations) > 0 {
		u.SetAnnotations(annotations)
	}
	return u
}

// List converts strings to a JSON list.
func List(items []string) []any {
	out := make([]any, len(items))
	for i, s := range items {
		out[i] = s
	}
	return out
}

// Backend is a port of a Service in the route's namespace.
type Backend struct {
	Service string
	Port    int32
}

// Ingress describes an Ingress that sends everything to one backend.
type Ingress struct {
	Name, Class string
	Annotations map[string]string
	// Hosts get a rule each. With none, the backend is the default backend.
	Hosts   []string
	Secrets []string
	Backend Backend
}

// Object builds the Ingress.
func (in Ingress) Object() *unstructured.Unstructured {
	backend := func() Map {
		return Map{"service": Map{"name": in.Backend.Service, "port": Map{"number": int64(in.Backend.Port)}}}
	}
	spec := Map{}
	if in.Class != "" {
		spec["ingressClassName"] = in.Class
	}
	var rules, tls []any
	for _, host := range in.Hosts {
		path := Map{"path": "/", "pathType": "Prefix", "backend": backend()}
		rules = append(rules, Map{"host": host, "http": Map{"paths": []any{path}}})
	}
	for _, secret := range in.Secrets {
		entry := Map{"secretName": secret}
		if len(in.Hosts) > 0 {
			entry["hosts"] = List(in.Hosts)
		}
		tls = append(tls, entry)
	}
	if rules == nil {
		spec["defaultBackend"] = backend()
	} else {
		spec["rules"] = rules
	}
	if tls != nil {
		spec["tls"] = tls
	}
	return Object(Kind("Ingress"), in.Name, in.Annotations, spec)
}

// Listener is a port of a Gateway.
type Listener struct {
	// Protocol is HTTP, HTTPS, TCP or UDP.
	Protocol string
	Port     int32
	// Secret or Options give an HTTPS listener its certificate.
	Secret  string
	Options map[string]string
}

// Name returns the listener's section name, such as "https-443".
func (l Listener) Name() string { return fmt.Sprintf("%s-%d", strings.ToLower(l.Protocol), l.Port) }

func (l Listener) object() Map {
	m := Map{
		"name": l.Name(), "protocol": l.Protocol, "port": int64(l.Port),
		"allowedRoutes": Map{"namespaces": Map{"from": "Same"}},
	}
	if l.Protocol != "HTTPS" {
		return m
	}
	tls := Map{"mode": "Terminate"}
	if l.Secret != "" {
		tls["certificateRefs"] = []any{Map{"group": "", "kind": "Secret", "name": l.Secret}}
	}
	if len(l.Options) > 0 {
		options := Map{}
		for k, v := range l.Options {
			options[k] = v
		}
		tls["options"] = options
	}
	m["tls"] = tls
	return m
}

// Gateway describes a Gateway.
type Gateway struct {
	Name, Class string
	Annotations map[string]string
	Listeners   []Listener
	// NamedAddresses are the cloud's names of reserved addresses.
	NamedAddresses []string
}

// Object builds the Gateway.
func (g Gateway) Object() *unstructured.Unstructured {
	var listeners, addresses []any
	for _, l := range g.Listeners {
		listeners = append(listeners, l.object())
	}
	for _, name := range g.NamedAddresses {
		addresses = append(addresses, Map{"type": "NamedAddress", "value": name})
	}
	spec := Map{"gatewayClassName": g.Class, "listeners": listeners}
	if addresses != nil {
		spec["addresses"] = addresses
	}
	return Object(Kind("Gateway"), g.Name, g.Annotations, spec)
}

// HTTPRoute describes a route that takes every request of some listeners.
type HTTPRoute struct {
	Name, Gateway string
	Listeners     []Listener
	Hosts         []string
	Backend       Backend
	// RedirectPort, if set, redirects to HTTPS on that port in place of Backend.
	RedirectPort int32
}

// Object builds the HTTPRoute.
func (r HTTPRoute) Object() *unstructured.Unstructured {
	var parents []any
	for _, l := range r.Listeners {
		parents = append(parents, Map{"group": gatewayGroup, "kind": "Gateway", "name": r.Gateway, "sectionName": l.Name()})
	}
	rule := Map{"matches": []any{Map{"path": Map{"type": "PathPrefix", "value": "/"}}}}
	if r.RedirectPort != 0 {
		redirect := Map{"scheme": "https", "statusCode": int64(301)}
		if r.RedirectPort != 443 {
			redirect["port"] = int64(r.RedirectPort)
		}
		rule["filters"] = []any{Map{"type": "RequestRedirect", "requestRedirect": redirect}}
	} else {
		rule["backendRefs"] = []any{Map{
			"group": "", "kind": "Service", "name": r.Backend.Service, "port": int64(r.Backend.Port), "weight": int64(1),
		}}
	}
	spec := Map{"parentRefs": parents, "rules": []any{rule}}
	if len(r.Hosts) > 0 {
		spec["hostnames"] = List(r.Hosts)
	}
	return Object(Kind("HTTPRoute"), r.Name, nil, spec)
}
