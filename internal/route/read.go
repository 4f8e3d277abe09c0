package route

import (
	"cmp"
	"encoding/json"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Decode reads an object into a struct that has the fields of interest.
func Decode(u *unstructured.Unstructured, into any) error {
	data, err := json.Marshal(u.Object)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// Find returns the object of that kind, namespace and name, or nil.
func Find(objects []*unstructured.Unstructured, kind, namespace, name string) *unstructured.Unstructured {
	for _, u := range objects {
		if u.GetKind() == kind && u.GetNamespace() == namespace && u.GetName() == name {
			return u
		}
	}
	return nil
}

// Backends returns each Service port that an Ingress leads to, once.
func Backends(ing *networkingv1.Ingress) (backends []networkingv1.IngressServiceBackend) {
	seen := map[networkingv1.IngressServiceBackend]bool{}
	add := func(b *networkingv1.IngressBackend) {
		if b != nil && b.Service != nil && !seen[*b.Service] {
			backends, seen[*b.Service] = append(backends, *b.Service), true
		}
	}
	add(ing.Spec.DefaultBackend)
	for _, rule := range ing.Spec.Rules {
		for _, path := range pathsOf(rule) {
			add(&path.Backend)
		}
	}
	return backends
}

func pathsOf(rule networkingv1.IngressRule) []networkingv1.HTTPIngressPath {
	return cmp.Or(rule.HTTP, &networkingv1.HTTPIngressRuleValue{}).Paths
}

// takesAll reports a path that matches every request. Where the meaning is left to
// the controller, those of AWS and GKE take "/" for the root alone.
func takesAll(p networkingv1.HTTPIngressPath) bool {
	if p.PathType == nil || *p.PathType == networkingv1.PathTypeImplementationSpecific {
		return p.Path == "" || p.Path == "/*"
	}
	return *p.PathType == networkingv1.PathTypePrefix && p.Path == "/"
}

// ReadIngress undoes [Ingress.Object], and returns every backend too. Ingress.Backend
// is the first. It reports whether every path of every host leads there.
func ReadIngress(u *unstructured.Unstructured) (in Ingress, backends []networkingv1.IngressServiceBackend, plain bool) {
	var typed networkingv1.Ingress
	plain = Decode(u, &typed) == nil
	in = Ingress{Name: u.GetName(), Class: *cmp.Or(typed.Spec.IngressClassName, new("")), Annotations: u.GetAnnotations()}
	if b := typed.Spec.DefaultBackend; b != nil && b.Service == nil {
		plain = false
	}
	for _, rule := range typed.Spec.Rules {
		if rule.Host != "" {
			in.Hosts = append(in.Hosts, rule.Host)
		}
		for _, p := range pathsOf(rule) {
			plain = plain && p.Backend.Service != nil && takesAll(p)
		}
	}
	for _, tls := range typed.Spec.TLS {
		if tls.SecretName != "" {
			in.Secrets = append(in.Secrets, tls.SecretName)
		}
	}
	if backends = Backends(&typed); len(backends) > 0 {
		in.Backend = Backend{Service: backends[0].Name, Port: backends[0].Port.Number}
	}
	return in, backends, plain && len(backends) == 1
}

// ReadGateway undoes [Gateway.Object], and returns the listeners' own names too.
// It reports whether the result says all that the object does.
func ReadGateway(u *unstructured.Unstructured) (g Gateway, sections []string, plain bool) {
	var typed struct {
		Spec struct {
			GatewayClassName string
			Addresses        []struct{ Type, Value string }
			Listeners        []struct {
				Name, Protocol, Hostname string
				Port                     int32
				AllowedRoutes            struct{ Namespaces struct{ From string } }
				TLS                      struct {
					Mode            string
					CertificateRefs []struct{ Namespace, Name string }
					Options         map[string]string
				}
			}
		}
	}
	plain = Decode(u, &typed) == nil
	fields, _ := u.Object["spec"].(Map)
	for field := range fields {
		plain = plain && slices.Contains([]string{"gatewayClassName", "addresses", "listeners"}, field)
	}
	g = Gateway{Name: u.GetName(), Class: typed.Spec.GatewayClassName, Annotations: u.GetAnnotations()}
	for _, a := range typed.Spec.Addresses {
		g.NamedAddresses, plain = append(g.NamedAddresses, a.Value), plain && a.Type == "NamedAddress"
	}
	for _, l := range typed.Spec.Listeners {
		listener := Listener{Protocol: l.Protocol, Port: l.Port, Options: l.TLS.Options}
		for i, ref := range l.TLS.CertificateRefs {
			listener.Secret, plain = ref.Name, plain && i == 0 && cmp.Or(ref.Namespace, u.GetNamespace()) == u.GetNamespace()
		}
		g.Listeners, sections = append(g.Listeners, listener), append(sections, l.Name)
		plain = plain && l.Hostname == "" && cmp.Or(l.TLS.Mode, "Terminate") == "Terminate" && cmp.Or(l.AllowedRoutes.Namespaces.From, "Same") == "Same"
	}
	return g, sections, plain
}

// ReadHTTPRoute undoes [HTTPRoute.Object], but for its redirect. In place of
// Listeners it returns their names, or none for all. It reports whether every
// path leads, unchanged, to the one Backend.
func ReadHTTPRoute(u *unstructured.Unstructured) (r HTTPRoute, sections []string, plain bool) {
	var typed struct {
		Spec struct {
			ParentRefs []struct{ Namespace, Name, SectionName string }
			Hostnames  []string
			Rules      []struct {
				Matches                             []map[string]struct{ Type, Value string }
				Filters                             []json.RawMessage
				Timeouts, Retry, SessionPersistence json.RawMessage
				BackendRefs                         []struct {
					Kind, Namespace, Name string
					Port                  int32
					Filters               []json.RawMessage
				}
			}
		}
	}
	plain = Decode(u, &typed) == nil && len(typed.Spec.Rules) == 1
	r = HTTPRoute{Name: u.GetName(), Hosts: typed.Spec.Hostnames}
	for _, parent := range typed.Spec.ParentRefs {
		if r.Gateway = cmp.Or(r.Gateway, parent.Name); parent.Name == r.Gateway && parent.SectionName != "" {
			sections = append(sections, parent.SectionName)
		}
		plain = plain && parent.Name == r.Gateway && cmp.Or(parent.Namespace, u.GetNamespace()) == u.GetNamespace()
	}
	for _, rule := range typed.Spec.Rules {
		tuned := len(rule.Filters)+len(rule.Timeouts)+len(rule.Retry)+len(rule.SessionPersistence) > 0
		plain = plain && !tuned && len(rule.BackendRefs) == 1
		for _, match := range rule.Matches {
			plain = plain && len(match) == 1 && match["path"].Value == "/" && cmp.Or(match["path"].Type, "PathPrefix") == "PathPrefix"
		}
		for _, ref := range rule.BackendRefs {
			r.Backend = cmp.Or(r.Backend, Backend{Service: ref.Name, Port: ref.Port})
			local := cmp.Or(ref.Kind, "Service") == "Service" && cmp.Or(ref.Namespace, u.GetNamespace()) == u.GetNamespace()
			plain = plain && local && len(ref.Filters) == 0
		}
	}
	return r, sections, plain
}
