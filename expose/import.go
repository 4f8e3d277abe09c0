package expose

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/internal/kube"
	"github.com/lbkit/lbkit/internal/route"
)

// Importer is implemented by a [Target] that can read a Service back into a Spec.
// It also lets an adopted Service keep its own words for what a Spec asks.
type Importer interface {
	// Import completes spec, which is its to change. That holds what reads the same
	// on every cloud, the scope that the status suggests, and all the Service's
	// annotations. Import deletes each annotation that it has put into a typed field
	// without loss, and fills in the controller's defaults for a check.
	//
	// It fails with [ErrUnsupported] where no Spec keeps the objects as they are. It
	// returns the nearest Spec beside that error, unless rendering it would lose
	// something, such as a protection.
	Import(spec Spec, svc *corev1.Service, others []*unstructured.Unstructured) (Spec, error)
	// Companions returns the kinds of object that Import reads beside the Service.
	Companions(svc *corev1.Service) []schema.GroupVersionKind
}

func importerOf(target Target) (Importer, error) {
	if target == nil {
		return nil, fmt.Errorf("importing is %w without a target", ErrInvalid)
	}
	importer, ok := target.(Importer)
	if !ok {
		return nil, fmt.Errorf("importing is %w on %s; write the Spec by hand", ErrUnsupported, target.Traits().Name)
	}
	return importer, nil
}

// Import is the inverse of [Render]: it returns the Spec that keeps a Service as it
// is. Scope, PROXY, static addresses, the label, TLS and the health check become
// typed fields, and other annotations pass through. Adopting that Spec changes
// nothing on the load balancer.
//
// related may hold the Service's pods, and the objects that go with it, such as an
// Ingress and its BackendConfig. A check that the pods' probes give anyway is left
// to them. The Spec has a Selector in place of Adopt if lbkit made the Service, or if
// the target serves an Ingress or Gateway.
//
// If the target refuses the Spec, it is returned beside the error, to be corrected.
// If the objects hold something that a Spec would lose, the zero Spec is.
func Import(target Target, svc *corev1.Service, related ...Object) (Spec, error) {
	if svc == nil {
		return Spec{}, fmt.Errorf("importing is %w without a Service", ErrInvalid)
	}
	pods, others, err := sortRelated(related)
	if err != nil {
		return Spec{}, err
	}
	spec, err := readBack(target, svc, others)
	if err != nil {
		return spec, err
	}
	if target.Traits().Front == KindService {
		spec = withRoute(spec, svc, others)
	}
	exact, err := draft(target, spec, svc, pods)
	if err != nil {
		return spec, err
	}
	probed := withProbes(spec, svc)
	if r, err := draft(target, probed, svc, pods); err == nil && !slices.ContainsFunc(r.Checks, unsettled) && sameObjects(r, exact) {
		return probed, nil
	}
	return spec, nil
}

func sortRelated(related []Object) (pods []*corev1.Pod, others []*unstructured.Unstructured, _ error) {
	for _, obj := range related {
		if pod, ok := obj.(*corev1.Pod); ok {
			pods = append(pods, pod)
			continue
		}
		fields, err := kube.Fields(obj)
		if err != nil {
			return nil, nil, fmt.Errorf("object %s is %w: %w", obj.GetName(), ErrInvalid, err)
		}
		u := &unstructured.Unstructured{Object: maps.Clone(fields)}
		if _, ok := obj.(*networkingv1.Ingress); ok { // A typed client leaves the kind out.
			u.SetGroupVersionKind(route.Kind(string(KindIngress)))
		}
		others = append(others, u)
	}
	return pods, others, nil
}

// readBack returns the Spec of a Service. Addresses that lbkit reserved for it stay reserved ones.
func readBack(target Target, svc *corev1.Service, others []*unstructured.Unstructured) (Spec, error) {
	spec, err := asWritten(target, svc, others)
	if inv, _ := readInventory(svc); err == nil && len(inv.Addresses) > 0 {
		spec.StaticIP = &StaticIP{Reserve: reservedAs(target, spec, svc, inv.Addresses[0])}
	}
	return spec, err
}

// asWritten returns what the target makes of a Service.
func asWritten(target Target, svc *corev1.Service, others []*unstructured.Unstructured) (Spec, error) {
	importer, err := importerOf(target)
	if err != nil {
		return Spec{}, err
	}
	inv, err := readInventory(svc)
	if err != nil {
		return Spec{}, err
	}
	spec, err := outline(target.Traits().Front, svc, inv)
	if err != nil {
		return Spec{}, err
	}
	if inv.Version != 0 && inv.Adopted == nil {
		importFields(&spec, svc, inv, target.Traits().Knows)
	}
	spec, err = importer.Import(spec, svc, others)
	maps.DeleteFunc(spec.Annotations, func(key, _ string) bool { return bookkeeping(key) })
	if len(spec.Annotations) == 0 {
		spec.Annotations = nil
	}
	return spec, err
}

// reservedAs returns the Reserve from which the target has derived the name of a
// Service's first address. What it appends shows when it is asked to reserve a name:
// that one or, if the result would be too long, its first letter.
func reservedAs(target Target, spec Spec, svc *corev1.Service, address string) string {
	for _, name := range []string{address, clip(address, 1)} {
		spec.StaticIP = &StaticIP{Reserve: name}
		in, err := Resolve(spec, svc, nil)
		if err != nil {
			break
		}
		in.Live = svc
		if needs, err := validate(target, in); err == nil && len(needs.Addresses) > 0 {
			return strings.TrimSuffix(address, strings.TrimPrefix(needs.Addresses[0].Name, name))
		}
	}
	return address // Import then meets the same refusal, and returns it.
}

// outline returns what a Service says in the same way on every cloud.
func outline(front Kind, svc *corev1.Service, inv inventory) (Spec, error) {
	spec := Spec{
		Namespace: svc.Namespace, Name: svc.Name, Scope: cmp.Or(inv.Scope, shownScope(svc)), Annotations: map[string]string{},
		Adopt: front == KindService && (inv.Version == 0 || inv.Adopted != nil),
	}
	maps.Copy(spec.Annotations, svc.Annotations)
	if !spec.Adopt {
		spec.Selector = maps.Clone(svc.Spec.Selector)
	}
	if len(inv.Names) > 0 {
		spec.DNS = &DNS{Names: slices.Clone(inv.Names)}
	} else if host, ok := readRequest(svc).Name.Hostname(); ok { // the label of a static address
		label, _, _ := strings.Cut(host, ".")
		spec.DNS = &DNS{Label: &label}
	}
	for _, sp := range svc.Spec.Ports {
		p := Port{Name: sp.Name, Port: sp.Port, Protocol: cmp.Or(sp.Protocol, corev1.ProtocolTCP), TargetPort: cmp.Or(sp.TargetPort, intstr.FromInt32(sp.Port))}
		if sp.AppProtocol != nil && !spec.Adopt {
			p.AppProtocol = *sp.AppProtocol
		}
		if !slices.Contains(inv.HealthPorts, p.key()) {
			spec.Ports = append(spec.Ports, p)
		}
	}
	if front != KindService {
		return spec, nil
	}
	spec.TrafficPolicy, spec.IPFamilies = svc.Spec.ExternalTrafficPolicy, slices.Clone(svc.Spec.IPFamilies)
	for _, text := range svc.Spec.LoadBalancerSourceRanges {
		r, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return Spec{}, fmt.Errorf("a source range of Service %s is %w: %w", spec.Key(), ErrInvalid, err)
		}
		spec.SourceRanges = append(spec.SourceRanges, r.Masked())
	}
	return spec, nil
}

// shownScope is Internal for a status that has addresses, and only private ones.
func shownScope(svc *corev1.Service) Scope {
	addrs := readReport(svc).endpoints.Addrs()
	if len(addrs) > 0 && !slices.ContainsFunc(addrs, func(a netip.Addr) bool { return !a.IsPrivate() }) {
		return Internal
	}
	return Public
}

// bookkeeping reports an annotation in which a deployment tool, or lbkit, keeps
// its own records. A Spec that repeated it would contradict the next write.
func bookkeeping(key string) bool {
	return slices.ContainsFunc([]string{
		storedPrefix, "kubectl.kubernetes.io/", "meta.helm.sh/", "argocd.argoproj.io/tracking-id", "config.k8s.io/owning-inventory",
		"kapp.k14s.io/", "objectset.rio.cattle.io/", "field.cattle.io/publicEndpoints",
	}, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// withProbes leaves each check to the pods, unless the Service says that it is meant to differ.
func withProbes(spec Spec, svc *corev1.Service) Spec {
	own := strings.Split(svc.Annotations[keyOwnChecks], ",")
	spec.Ports = slices.Clone(spec.Ports)
	for i, p := range spec.Ports {
		if !slices.Contains(own, string(p.key())) {
			spec.Ports[i].Check = nil
		}
	}
	return spec
}

// draft validates a Spec, and renders it but for its addresses, which only a cloud knows.
func draft(target Target, spec Spec, svc *corev1.Service, pods []*corev1.Pod) (Rendered, error) {
	in, err := Resolve(spec, svc, pods)
	if err != nil {
		return Rendered{}, err
	}
	in.Live = svc
	needs, err := validate(target, in)
	if err != nil {
		return Rendered{}, err
	}
	in.Spec.StaticIP, needs.Addresses = nil, nil
	if needs.Certificates {
		in.Prepared.Certificates = map[int32]Certificate{}
		for _, p := range in.Spec.Ports {
			if p.TLS != nil && p.TLS.Certificate == "" {
				in.Prepared.Certificates[p.Port] = Certificate{Resource: Resource{ID: PendingID}}
			}
		}
	}
	return render(target, in, needs)
}

func sameObjects(a, b Rendered) bool {
	delete(a.Service.Annotations, keyOwnChecks)
	delete(b.Service.Annotations, keyOwnChecks)
	return maps.Equal(a.Service.Annotations, b.Service.Annotations) && reflect.DeepEqual(a.Service.Spec, b.Service.Spec) && reflect.DeepEqual(a.Others, b.Others)
}
