package gcetarget

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/readback"
	"github.com/lbkit/lbkit/internal/route"
)

// Import reads the Service's BackendConfig, and the Ingress that leads to it if
// there is one. Without a check of its own the controller follows the probe too.
func (ingress) Import(spec expose.Spec, svc *corev1.Service, others []*unstructured.Unstructured) (expose.Spec, error) {
	if err := cmp.Or(checkBackendConfigs(svc, others), checkBackendPolicies(svc, others)); err != nil {
		return expose.Spec{}, err
	}
	spec.Scope, spec.Annotations = serviceScope(svc), nil
	front, found := readback.IngressOf(spec, others, func(class string) bool { return class == "" || isIngressClass(class) })
	if found {
		spec.Scope = scopeOf(front.Class == ingressClassInternal)
		tls, ok := importCertificate(spec.Name, front)
		if front.Selective || !ok || front.Class == ingressClassRegional {
			return readback.Selective(spec, svc, expose.KindIngress, front.Name)
		}
		if err := importIngress(&spec, svc, front, tls, others); err != nil {
			return expose.Spec{}, err
		}
	} else if len(spec.Ports) > 0 {
		front.To = spec.Ports[0]
	}
	if err := importBackend(&spec, svc, front.To, others); err != nil {
		return expose.Spec{}, err
	}
	return spec, nil
}

// importCertificate types one of an Ingress's certificates, and leaves those of
// other sorts to their annotations. It reports false if a Spec can say none of them:
// it renders one of a sort, and a ManagedCertificate only under its own name.
func importCertificate(name string, front readback.Ingress) (_ *expose.TLS, ok bool) {
	a := front.Annotations
	switch managed, shared := managedCertificates.Or(a, nil), preSharedCerts.Or(a, nil); {
	case len(front.Secrets) > 0:
		return &expose.TLS{At: expose.AtLoadBalancer, Secret: front.Secrets[0]}, len(front.Secrets) == 1
	case slices.Equal(managed, []string{name}):
		delete(a, managedCertificates.Name())
		// Its controller lists the certificate that it ordered as a pre-shared one.
		if len(shared) == 1 && strings.HasPrefix(shared[0], "mcrt-") {
			delete(a, preSharedCerts.Name())
		}
		return &expose.TLS{At: expose.AtLoadBalancer, Managed: true}, true
	case len(shared) == 1 && !strings.HasPrefix(shared[0], "mcrt-"):
		delete(a, preSharedCerts.Name())
		return &expose.TLS{At: expose.AtLoadBalancer, Certificate: shared[0]}, true
	default:
		return nil, len(managed)+len(shared) == 0
	}
}

// importNamed borrows the named addresses. Only the status tells a lone address's
// family or, before there is one, the name that lbkit gives.
func importNamed(spec *expose.Spec, front *unstructured.Unstructured, names ...string) {
	var shown struct {
		Status struct {
			LoadBalancer corev1.LoadBalancerStatus
			Addresses    []struct{ Value string }
		}
	}
	_ = route.Decode(front, &shown) // Then there is no status to go by.
	var addr string
	for _, entry := range shown.Status.LoadBalancer.Ingress {
		addr = entry.IP
	}
	for _, entry := range shown.Status.Addresses {
		addr = entry.Value
	}
	switch spec.StaticIP = (&expose.StaticIP{IDs: names}); {
	case len(names) > 1:
		spec.IPFamilies = readback.DualStack(*spec)
		if strings.HasSuffix(names[0], "-ipv6") {
			slices.Reverse(spec.IPFamilies)
		}
	case strings.Contains(addr, ":"), addr == "" && strings.HasSuffix(names[0], "-ipv6"):
		spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol}
	}
}

func importIngress(spec *expose.Spec, svc *corev1.Service, front readback.Ingress, tls *expose.TLS, others []*unstructured.Unstructured) error {
	a := front.Annotations
	delete(a, ingressClass.Name())
	dropWritten(a)
	if name := cmp.Or(globalAddress.Take(a, ""), regionalAddress.Take(a, "")); name != "" {
		importNamed(spec, front.Object, name)
	}
	if name := spec.Name; tls != nil && tls.Managed {
		var managed struct{ Spec struct{ Domains []string } }
		if u := route.Find(others, kindManagedCertificate, svc.Namespace, name); u == nil || route.Decode(u, &managed) != nil {
			return readback.CannotKeep(svc, "ManagedCertificate %s is not among the objects given, so its names are unknown; add it", name)
		}
		if spec.DNS == nil {
			spec.DNS = &expose.DNS{Names: managed.Spec.Domains}
		}
	}
	var ports []expose.Port
	if allowHTTP.Take(a, true) {
		ports = append(ports, readback.Listener(*spec, httpPort, front.To))
	}
	if tls != nil {
		p := readback.Listener(*spec, httpsPort, front.To)
		p.TLS = tls
		ports = append(ports, p)
	}
	if len(spec.Ports) > 0 && spec.Ports[0].Port == httpsPort {
		slices.Reverse(ports) // as the Service lists them
	}
	spec.Ports, spec.Annotations = ports, a
	return nil
}

// importBackend reads what the pods behind a port speak, and their check.
func importBackend(spec *expose.Spec, svc *corev1.Service, port expose.Port, others []*unstructured.Unstructured) error {
	speaks := oldAppProtocols.Or(svc.Annotations, appProtocols.Or(svc.Annotations, nil))[port.Name]
	var config backendConfigObject[*backendCheck]
	name := backendConfigsOf(svc).ofPort(port.Name, port.Port)
	if u := route.Find(others, kindBackendConfig, svc.Namespace, name); u != nil {
		if err := route.Decode(u, &config); err != nil {
			return readback.CannotKeep(svc, "BackendConfig %s cannot be read: %v", name, err)
		}
	}
	own := config.Spec.HealthCheck
	if speaks == "HTTP2" || own != nil && own.Type == "HTTP2" {
		return readback.CannotKeep(svc, "its pods are reached or checked over HTTP2, which gce-ingress does not render; use gce-gateway")
	}
	var check healthprobe.Check
	if own != nil {
		check = own.check(cmp.Or(own.Type, speaks, "HTTP"), own.RequestPath, negSeconds, 1)
		check.Port = own.Port
		readback.SetCheck(spec, check)
	}
	implied, _ := route.ProtocolOf(healthprobe.Result{Check: check}, port.AppProtocol)
	for i, p := range spec.Ports {
		if speaks == "HTTPS" && !implied.TLS && p.AppProtocol == "" {
			spec.Ports[i].AppProtocol = "https"
		}
	}
	return nil
}

// check returns a check of that type, with the defaults for what is not set.
func (n checkNumbers) check(checkType, path string, seconds, healthy int64) healthprobe.Check {
	or := func(value *int64, fallback int64) int32 { return int32(*cmp.Or(value, &fallback)) }
	c := healthprobe.Check{
		Protocol: healthprobe.Protocol(checkType), IntervalSeconds: or(n.CheckIntervalSec, seconds), TimeoutSeconds: or(n.TimeoutSec, seconds),
		HealthyThreshold: or(n.HealthyThreshold, healthy), UnhealthyThreshold: or(n.UnhealthyThreshold, 2),
	}
	if c.Protocol.IsHTTP() {
		c.Path, c.StatusCodes = cmp.Or(path, "/"), healthprobe.Range{Min: 200, Max: 200}
	}
	return c
}

// Import reads the Service's HealthCheckPolicy, and the Gateway that leads to it if
// there is one. A GCPBackendPolicy stays in force, since it names the Service.
func (gateway) Import(spec expose.Spec, svc *corev1.Service, others []*unstructured.Unstructured) (expose.Spec, error) {
	if err := checkBackendConfigs(svc, others); err != nil {
		return expose.Spec{}, err
	}
	spec.Scope, spec.Annotations = serviceScope(svc), nil
	if u := gatewayOf(svc, others); u != nil {
		front, _, _ := route.ReadGateway(u)
		spec.Scope = scopeOf(strings.Contains(front.Class, "rilb") || strings.Contains(front.Class, "internal"))
		ports, ok := gatewayPorts(spec, u, others)
		if !ok || front.Class != gatewayClassGlobal && front.Class != gatewayClassInternal {
			return readback.Selective(spec, svc, expose.KindGateway, front.Name)
		}
		spec.Ports, spec.Annotations = ports, front.Annotations
		dropWritten(spec.Annotations)
		if len(front.NamedAddresses) > 0 {
			importNamed(&spec, u, front.NamedAddresses...)
		}
		for i, p := range ports { // A Gateway takes nothing from probes.
			speaks, _ := route.ProtocolOf(healthprobe.Result{}, p.AppProtocol)
			ports[i].Check = new(checkNumbers{}.check(gatewayProtocol(route.Protocol{TLS: speaks.TLS}), "/", policySeconds, 2))
		}
	}
	for _, u := range policiesOf(svc, others, kindHealthCheckPolicy) {
		check, ok := importPolicy(u)
		if !ok {
			return expose.Spec{}, readback.CannotKeep(svc, "HealthCheckPolicy %s is unreadable, or asks what a check cannot; keep it in your own manifests", u.GetName())
		}
		readback.SetCheck(&spec, check)
	}
	return spec, nil
}

// gatewayOf returns the Gateway of the Service's name, or else one of GKE's that
// a route leads from to the Service.
func gatewayOf(svc *corev1.Service, others []*unstructured.Unstructured) *unstructured.Unstructured {
	names := []string{svc.Name}
	for _, u := range others {
		if r, _, _ := route.ReadHTTPRoute(u); u.GetKind() == kindHTTPRoute && u.GetNamespace() == svc.Namespace && r.Backend.Service == svc.Name {
			names = append(names, r.Gateway)
		}
	}
	for _, name := range names {
		if u := route.Find(others, string(expose.KindGateway), svc.Namespace, name); u != nil {
			if g, _, _ := route.ReadGateway(u); strings.HasPrefix(g.Class, gatewayClassPrefix) {
				return u
			}
		}
	}
	return nil
}

// gatewayPorts returns a port for each listener, if each has one route that sends
// everything to the Service.
func gatewayPorts(spec expose.Spec, front *unstructured.Unstructured, others []*unstructured.Unstructured) (ports []expose.Port, ok bool) {
	g, sections, ok := route.ReadGateway(front)
	for i, l := range g.Listeners {
		for _, u := range others {
			r, attached, plain := route.ReadHTTPRoute(u)
			if u.GetKind() != kindHTTPRoute || u.GetNamespace() != spec.Namespace || r.Gateway != g.Name || attached != nil && !slices.Contains(attached, sections[i]) {
				continue
			}
			to := slices.IndexFunc(spec.Ports, func(p expose.Port) bool { return r.Backend == route.Backend{Service: spec.Name, Port: p.Port} })
			if to < 0 || !plain || len(r.Hosts) > 0 || len(ports) != i || !fitsSpec(l) {
				return nil, false
			}
			p := readback.Listener(spec, l.Port, spec.Ports[to])
			if l.Protocol == "HTTPS" {
				p.TLS = &expose.TLS{At: expose.AtLoadBalancer, Secret: l.Secret, Certificate: l.Options[preSharedOption]}
			}
			ports = append(ports, p)
		}
	}
	return ports, ok && len(ports) == len(g.Listeners)
}

// fitsSpec reports whether a listener is HTTP or HTTPS, with no option but one certificate.
func fitsSpec(l route.Listener) bool {
	for option, value := range l.Options {
		if option != preSharedOption || strings.Contains(value, ",") {
			return false
		}
	}
	return l.Protocol == "HTTP" || l.Protocol == "HTTPS"
}

func importPolicy(u *unstructured.Unstructured) (healthprobe.Check, bool) {
	var policy policyObject
	if route.Decode(u, &policy) != nil {
		return healthprobe.Check{}, false
	}
	checkType, request, ok := policy.request()
	var more struct{ GRPCServiceName, Request, Response, PortName, ProxyHeader string }
	if fields := policy.Spec.Default.Config[policyField(checkType)]; fields != nil && json.Unmarshal(fields, &more) != nil {
		ok = false
	}
	check := policy.Spec.Default.check(checkType, request.RequestPath, policySeconds, 2)
	check.Port, check.Host, check.Service = request.Port, request.Host, more.GRPCServiceName
	logged, _, _ := unstructured.NestedBool(u.Object, "spec", "default", "logConfig", "enabled")
	return check, ok && !logged && checkType != "HTTP2" && more.Request+more.Response+more.PortName == "" && cmp.Or(more.ProxyHeader, "NONE") == "NONE"
}
