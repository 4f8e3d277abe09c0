package awstarget

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/kube"
	"github.com/lbkit/lbkit/internal/refusal"
)

var _ expose.Consulter = alb{}

// The controllers that an IngressClass can name.
const (
	albController      = "ingress.k8s.aws/alb"
	autoModeController = "eks.amazonaws.com/alb"
)

type consulted = map[corev1.ObjectReference]expose.Object

// classParams is the part of IngressClassParams that overrides what lbkit writes.
type classParams struct {
	Spec struct {
		Group struct {
			Name string `json:"name"`
		} `json:"group"`
		Scheme        string   `json:"scheme"`
		IPAddressType string   `json:"ipAddressType"`
		TargetType    string   `json:"targetType"`
		SSLPolicy     string   `json:"sslPolicy"`
		InboundCIDRs  []string `json:"inboundCIDRs"`
		Certificates  []string `json:"certificateArn"`
		// AutoCertificates is Auto Mode's spelling.
		AutoCertificates []string `json:"certificateARNs"`
		Subnets          *struct {
			IDs []string `json:"ids"`
		} `json:"subnets"`
	} `json:"spec"`
}

func decode[T any](obj expose.Object) (into T, err error) {
	fields, err := kube.Fields(obj)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &into)
	}
	return into, err
}

func (t alb) classRef() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: networkingv1.SchemeGroupVersion.String(), Kind: "IngressClass", Name: t.class}
}

// paramsRef names the parameters of a class, if it has some of a kind that AWS defines.
func paramsRef(class networkingv1.IngressClass) (corev1.ObjectReference, bool) {
	p := class.Spec.Parameters
	if p == nil || p.APIGroup == nil || p.Kind != "IngressClassParams" {
		return corev1.ObjectReference{}, false
	}
	version, known := map[string]string{"elbv2.k8s.aws": "v1beta1", "eks.amazonaws.com": "v1"}[*p.APIGroup]
	return corev1.ObjectReference{APIVersion: *p.APIGroup + "/" + version, Kind: p.Kind, Name: p.Name}, known
}

func (t alb) Consults(read consulted) []corev1.ObjectReference {
	refs := []corev1.ObjectReference{t.classRef()}
	if obj := read[refs[0]]; obj != nil {
		class, _ := decode[networkingv1.IngressClass](obj) // Review reports what cannot be read.
		if ref, ok := paramsRef(class); ok {
			refs = append(refs, ref)
		}
	}
	return refs
}

// params returns what the class overrides, as far as it was read, and refuses a
// class under which no controller of AWS would take the Ingress.
func (t alb) params(read consulted) (classParams, error) {
	obj, looked := read[t.classRef()]
	if !looked {
		return classParams{}, nil
	}
	if obj == nil {
		return classParams{}, fmt.Errorf("IngressClass %s is %w; install the AWS Load Balancer Controller, whose chart creates it, or set Config.Class", t.class, expose.ErrNotFound)
	}
	class, err := decode[networkingv1.IngressClass](obj)
	ref, known := paramsRef(class)
	params, looked := read[ref]
	switch controller := class.Spec.Controller; {
	case err != nil:
		return classParams{}, fmt.Errorf("read IngressClass %s: %w", t.class, err)
	case controller != albController && controller != autoModeController:
		return classParams{}, refusal.Invalid("IngressClass %s belongs to %s; set Config.Class to one of %s", t.class, controller, albController)
	case class.Spec.Parameters != nil && !known:
		return classParams{}, refusal.Invalid("the parameters of IngressClass %s are not IngressClassParams; correct the class", t.class)
	case !looked:
		return classParams{}, nil
	case params == nil:
		return classParams{}, fmt.Errorf("IngressClassParams %s, which IngressClass %s names, are %w; create them", ref.Name, t.class, expose.ErrNotFound)
	}
	return decode[classParams](params)
}

func (t alb) Review(r expose.Review) ([]expose.Edit, []expose.Note, error) {
	if r.Desired == nil {
		return nil, nil, refuseProtected(r, albKeys.attributes)
	}
	a := r.Desired.GetAnnotations()
	if hasKey(a, classAnnotation) { // The controller then reads no IngressClass.
		r.Consulted = nil
	}
	params, err := t.params(r.Consulted)
	if err != nil {
		return nil, nil, err
	}
	shared, groupErr := t.reviewGroup(r, params.Spec.Group.Name)
	overridden, err := t.reviewOverrides(r.Input.Spec, a, params)
	return nil, slices.Concat(leftInEffect(r.Edits), shared, overridden), cmp.Or(groupErr, err)
}

const groupHarm = "lbkit's Ingress is the default backend of its listeners and sets their source ranges, so it would break the group's other Ingresses"

func (t alb) refuseGroup(group, way string) error {
	return t.Unsupported("joining the group of Ingresses %q; %s; %s", group, groupHarm, way)
}

// reviewGroup keeps an Ingress out of a group, which shares one load balancer. One
// that is live in a group goes on, but may not shut out the others' clients.
func (t alb) reviewGroup(r expose.Review, byClass string) ([]expose.Note, error) {
	k, front := albKeys, r.Input.Front
	group, way := byClass, "set Config.Class to a class without a group"
	joins := front == nil || slices.ContainsFunc(r.Edits, func(e expose.Edit) bool { return e.Field == "spec.ingressClassName" })
	if byClass == "" {
		group, way = r.Desired.GetAnnotations()[k.group.Name()], "remove annotation "+k.group.Name()
		joins = front == nil || front.GetAnnotations()[k.group.Name()] != group
	}
	switch {
	case group == "":
		return nil, nil
	case joins:
		return nil, t.refuseGroup(group, way)
	case slices.ContainsFunc(r.Edits, func(e expose.Edit) bool { return e.Annotation == k.sourceRanges.Name() && e.Impact > expose.InPlace }):
		return nil, t.Unsupported("narrowing source ranges in the group of Ingresses %q; they hold for the whole group, so first %s", group, way)
	}
	return warning("the load balancer is shared with the group of Ingresses %q, whose other members lbkit does not look at", group), nil
}

// reviewOverrides refuses parameters that would undo the Spec, and tells of those
// that replace a default or the Config.
func (t alb) reviewOverrides(spec expose.Spec, a map[string]string, params classParams) (notes []expose.Note, _ error) {
	k, p := albKeys, params.Spec
	addsIPv6 := len(spec.IPFamilies) == 0 && a[k.ipType.Name()] == "ipv4" && p.IPAddressType == "dualstack"
	subnets := ""
	if p.Subnets != nil {
		subnets = cmp.Or(strings.Join(p.Subnets.IDs, ","), "those with certain tags")
	}
	for _, o := range []struct {
		key, field, theirs string
		// binding says that a Spec is not met otherwise, and always that the field matters even if we are silent.
		binding, always bool
	}{
		{key: k.scheme.Name(), field: "scheme", theirs: p.Scheme, binding: true},
		{key: k.targetType.Name(), field: "targetType", theirs: p.TargetType, binding: true},
		{key: k.ipType.Name(), field: "ipAddressType", theirs: p.IPAddressType, binding: !addsIPv6},
		{key: k.certificates.Name(), field: "certificates", theirs: strings.Join(slices.Concat(p.Certificates, p.AutoCertificates), ","), binding: true},
		{key: k.sourceRanges.Name(), field: "inboundCIDRs", theirs: strings.Join(p.InboundCIDRs, ","), binding: true, always: true},
		{key: k.tlsPolicy.Name(), field: "sslPolicy", theirs: p.SSLPolicy},
		{key: k.subnets.Name(), field: "subnets", theirs: subnets},
	} {
		ours := a[o.key]
		switch said := fmt.Sprintf("the parameters of IngressClass %s set %s to %s", t.class, o.field, o.theirs); {
		case o.theirs == "" || ours == "" && !o.always || slices.Equal(slices.Sorted(slices.Values(items(ours))), slices.Sorted(slices.Values(items(o.theirs)))):
		case o.binding && ours != "":
			return nil, t.Unsupported("%s, which wins over the Spec's %s; ask for the same, or set Config.Class to another class", said, ours)
		default:
			notes = append(notes, warning("%s, which wins over lbkit's settings", said)...)
		}
	}
	return notes, nil
}
