package awstarget

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/lint"
	"github.com/lbkit/lbkit/internal/refusal"
)

// A review collects what the rules find wrong with one object: a manifest's for
// lint, or the draft of a Spec's for Validate.
type review struct {
	obj    *lint.Object // nil for a draft
	a      map[string]string
	faults []*fault
}

// A fault is a finding of lint, and if it is refused an error of Validate too.
type fault struct {
	refusal.Refusal
	refused bool
	// beside is a second annotation that the fault needs. If an adopted Service has brought
	// both, it serves as it did, and is not refused.
	beside string
}

// fail records an error of lint's at the path of a field, or the key of an annotation.
func (r *review) fail(code lint.Code, at, way, cause string, args ...any) *fault {
	f := &fault{Refusal: refusal.Refusal{Code: code, Key: at, Way: way, Cause: fmt.Sprintf(cause, args...)}}
	if strings.HasPrefix(at, "spec.") {
		f.Key, f.Field = "", at
	}
	r.faults = append(r.faults, f)
	return f
}

func (r *review) warn(code lint.Code, at, way, cause string, args ...any) *fault {
	return r.fail(code, at, way, cause, args...).warnIf(true)
}

func (f *fault) warnIf(mild bool) *fault { f.Doubtful = mild; return f }
func (f *fault) invalid() *fault         { f.refused = true; return f }
func (f *fault) unsupported() *fault     { f.refused, f.Unsupported = true, true; return f }
func (f *fault) fix(fix lint.Fix) *fault { f.Fix = &fix; return f }

func (f *fault) set(key, value string) *fault {
	return f.fix(lint.Fix{Annotations: map[string]string{key: value}})
}

func (f *fault) remove(keys ...string) *fault { return f.fix(lint.Fix{Remove: keys}) }

// refusals returns what Validate refuses. The mistakes in an adopted Service's own
// annotations are left to lint, since a draft cannot tell them from what lbkit is about to withdraw.
func (r *review) refusals(spec expose.Spec) (all []refusal.Refusal) {
	for _, f := range r.faults {
		theirs := spec.Adopt && !hasKey(spec.Annotations, f.Key)
		harmless := !f.Unsupported || f.beside != "" && f.Key != "" && !hasKey(spec.Annotations, f.beside)
		if f.refused && (!theirs || !harmless) {
			all = append(all, f.Refusal)
		}
	}
	return all
}

func (r *review) findings() (all []lint.Finding) {
	for _, f := range r.faults {
		all = append(all, refusal.Findings(r.obj, []refusal.Refusal{f.Refusal})...)
	}
	return all
}

// serviceReview reviews a Service for the target that serves it.
type serviceReview struct {
	review
	service
	svc *corev1.Service
}

// A rule states one thing that a controller, or AWS, demands of a Service.
type rule func(*serviceReview)

func (t service) judge(svc *corev1.Service, obj *lint.Object) *serviceReview {
	r := &serviceReview{review{obj: obj, a: svc.Annotations}, t, svc}
	for _, rule := range t.rules {
		rule(r)
	}
	return r
}

// ports yields the Service's ports of a protocol, each with the path of that field.
func (r *serviceReview) ports(protocol corev1.Protocol) iter.Seq2[string, corev1.ServicePort] {
	return func(yield func(string, corev1.ServicePort) bool) {
		for i, p := range r.svc.Spec.Ports {
			if p.Protocol == protocol && !yield(fmt.Sprintf("spec.ports[%d].protocol", i), p) {
				return
			}
		}
	}
}

func (r *serviceReview) has(protocol corev1.Protocol) bool {
	return slices.ContainsFunc(r.svc.Spec.Ports, func(p corev1.ServicePort) bool { return p.Protocol == protocol })
}

func (r *serviceReview) checksNodes() bool {
	return r.delegated(r.svc.Spec.ExternalTrafficPolicy) != ""
}

func (r *serviceReview) local() bool {
	return r.toNodes && r.svc.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func (r *serviceReview) sendsProxy() bool {
	return slices.ContainsFunc(r.svc.Spec.Ports, func(p corev1.ServicePort) bool { return r.k.sendsProxy(r.a, p.Port) })
}

func hasKey(a map[string]string, key string) bool {
	_, ok := a[key]
	return ok
}
