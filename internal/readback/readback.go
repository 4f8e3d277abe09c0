// Package readback holds what the targets share in turning live objects back
// into a Spec. See [expose.Importer].
package readback

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/annotation"
	"github.com/lbkit/lbkit/internal/route"
)

// CannotKeep returns the error for something of a Service that no Spec can say.
func CannotKeep(svc *corev1.Service, format string, args ...any) error {
	return fmt.Errorf("a Spec for Service %s/%s is %w: %s", svc.Namespace, svc.Name, expose.ErrUnsupported, fmt.Sprintf(format, args...))
}

// SetCheck gives every port a copy of the check.
func SetCheck(spec *expose.Spec, check healthprobe.Check) {
	for i := range spec.Ports {
		spec.Ports[i].Check = new(check)
	}
}

// DualStack returns both families, with the Spec's first one first.
func DualStack(spec expose.Spec) []corev1.IPFamily {
	if len(spec.IPFamilies) > 0 && spec.IPFamilies[0] == corev1.IPv6Protocol {
		return []corev1.IPFamily{corev1.IPv6Protocol, corev1.IPv4Protocol}
	}
	return []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
}

// SourceRanges moves Kubernetes' own annotation into the field, for a controller
// that reads it when the field is empty. It leaves ranges whose families are not
// the Spec's, since a target may refuse those in the field.
func SourceRanges(spec *expose.Spec) {
	ranges, err := annotation.TrimmedList(annotation.CIDR()).Parse(spec.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey])
	if err != nil || len(spec.SourceRanges) > 0 {
		return
	}
	for family, is4 := range map[corev1.IPFamily]bool{corev1.IPv4Protocol: true, corev1.IPv6Protocol: false} {
		served := slices.Contains(spec.IPFamilies, family) || is4 && len(spec.IPFamilies) == 0
		if served != slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Addr().Is4() == is4 }) {
			return
		}
	}
	delete(spec.Annotations, corev1.AnnotationLoadBalancerSourceRangesKey)
	for _, r := range ranges {
		spec.SourceRanges = append(spec.SourceRanges, r.Masked())
	}
}

// Shown returns the addresses in a Service's status.
func Shown(svc *corev1.Service) (addrs []netip.Addr) {
	for _, entry := range svc.Status.LoadBalancer.Ingress {
		if addr, err := netip.ParseAddr(entry.IP); err == nil {
			addrs = append(addrs, addr.Unmap())
		}
	}
	return addrs
}

// Listener returns the port of a proxy that listens on number and leads to backend,
// which is one of the Spec's ports.
func Listener(spec expose.Spec, number int32, backend expose.Port) expose.Port {
	for _, p := range spec.Ports {
		if p.Port == number && p.TargetPort == backend.TargetPort {
			return p
		}
	}
	return expose.Port{Port: number, TargetPort: backend.TargetPort, AppProtocol: backend.AppProtocol}
}

// Ingress is an Ingress that leads to the Service being imported.
type Ingress struct {
	route.Ingress
	Object *unstructured.Unstructured
	// To is the Service's port that it leads to.
	To expose.Port
	// Selective reports that it routes by host or path, as no Spec does.
	Selective bool
}

// IngressOf returns the Ingress of a class that ours accepts, and that has the
// Service's name or else leads to it. The class is the older annotation's, if set.
func IngressOf(spec expose.Spec, others []*unstructured.Unstructured, ours func(class string) bool) (found Ingress, ok bool) {
	for _, u := range others {
		if u.GetKind() != string(expose.KindIngress) || u.GetNamespace() != spec.Namespace {
			continue
		}
		in, backends, plain := route.ReadIngress(u)
		in.Class = cmp.Or(in.Annotations["kubernetes.io/ingress.class"], in.Class)
		port := slices.IndexFunc(spec.Ports, func(p expose.Port) bool {
			return slices.ContainsFunc(backends, func(b networkingv1.IngressServiceBackend) bool {
				return b.Name == spec.Name && (b.Port.Number == p.Port || b.Port.Name != "" && b.Port.Name == p.Name)
			})
		})
		if !ours(in.Class) || in.Name != spec.Name && (port < 0 || ok) {
			continue
		}
		found, ok = Ingress{Ingress: in, Object: u, Selective: port < 0 || !plain || len(in.Hosts) > 0}, true
		found.Annotations = map[string]string{}
		if maps.Copy(found.Annotations, in.Annotations); port >= 0 {
			found.To = spec.Ports[port]
		}
	}
	return found, ok
}

// Selective is the answer for an Ingress or Gateway that does more than a Spec can
// say. Rendering would overwrite one of the Service's name. Beside any other,
// the Spec for the Service alone is the nearest that there is.
func Selective(spec expose.Spec, svc *corev1.Service, kind expose.Kind, name string) (expose.Spec, error) {
	if name == svc.Name {
		spec = expose.Spec{}
	}
	return spec, CannotKeep(svc, "%s %s has hosts, paths, backends, certificates or settings that a Spec cannot list; "+
		"keep that object in your own manifests", kind, name)
}
