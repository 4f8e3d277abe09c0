package expose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/healthprobe"
)

// missingSettings lists where an object that someone else installed departs from the
// Spec's scope, PROXY, TLS and annotations. Which annotations say those is found by
// rendering the Spec with each turned the other way, so the rest stay the installer's.
func missingSettings(s snapshot, prepared Prepared) (missing []string, _ error) {
	if s.front() == nil {
		return nil, nil
	}
	in := s.in
	in.Prepared = prepared
	in.Spec.StaticIP, in.Prepared.Addresses = nil, nil // Addresses are compared in the status.
	// Given the object, a target leaves out what it says in other words or may keep as it
	// is. Render does so too, and following it must be enough.
	live := in
	live.Front = s.front()
	live.Live, _ = s.front().(*corev1.Service)
	asked, ofChecks, err := frontAnnotations(s, in)
	if err != nil { // The Spec may be one that goes on only because it is live.
		in = live
		if asked, ofChecks, err = frontAnnotations(s, in); err != nil {
			return nil, err
		}
	}
	needed, _, err := frontAnnotations(s, live)
	if err != nil {
		needed = asked
	}
	for _, setting := range []struct {
		on   bool
		flip func(*Spec)
	}{
		{in.Spec.Scope == Internal, func(s *Spec) { s.Scope, s.DNS = map[Scope]Scope{Public: Internal, Internal: Public}[s.Scope], nil }},
		{in.Spec.ProxyProtocol, func(s *Spec) { s.ProxyProtocol = !s.ProxyProtocol }},
		{true, func(s *Spec) { s.Annotations = nil }},
		{true, func(s *Spec) {
			for i := range s.Ports {
				s.Ports[i].TLS = nil
			}
		}},
	} {
		flipped := in
		flipped.Spec = *in.Spec.DeepCopy()
		setting.flip(&flipped.Spec)
		other, more, err := frontAnnotations(s, flipped)
		if err != nil { // One of the Spec's own annotations may depend on the setting.
			flipped.Spec.Annotations = nil
			other, more, err = frontAnnotations(s, flipped)
		}
		if err != nil && !setting.on {
			continue // The target cannot do it, so it is not done by mistake.
		}
		// Where it cannot do without it, other is empty, and all but the check is compared.
		for _, key := range without(union(slices.Sorted(maps.Keys(asked)), slices.Sorted(maps.Keys(other))), union(ofChecks, more)) {
			got := s.front().GetAnnotations()[key]
			if got != needed[key] && departs(s, Edit{Kind: string(s.traits().Front), Annotation: key, From: got, To: asked[key]}, other[key], setting.on) {
				missing = union(missing, []string{fmt.Sprintf("%s is %q, not %q", key, got, asked[key])})
			}
		}
	}
	return missing, nil
}

// departs reports whether an annotation, which should be e.To and would be other with
// the setting reversed, lacks a setting that is on or has one that is off.
func departs(s snapshot, e Edit, other string, on bool) bool {
	got, want, reversed := words(strings.ToLower(e.From)), words(strings.ToLower(e.To)), words(strings.ToLower(other))
	if e.From != e.To && meansTheSame(s.target, s.front(), e.Annotation, e.To) {
		return false
	}
	if on && !containsAll(got, without(want, reversed)) {
		return true
	}
	if e.From == "" {
		// A controller's default need not be off.
		return !strings.EqualFold(e.To, other) && e.To != "" && s.target.Impact(e) > InPlace
	}
	return !on && slices.ContainsFunc(without(reversed, want), func(word string) bool { return slices.Contains(got, word) })
}

// frontAnnotations returns the annotations that are rendered for the front, and which
// of them come from the health check. Those may differ in a sound installation, which
// may have been rendered before there were pods.
func frontAnnotations(s snapshot, in Input) (annotations map[string]string, ofChecks []string, err error) {
	if annotations, err = annotationsWith(s, in, healthprobe.Check{Protocol: healthprobe.HTTP, Path: "/"}); err != nil {
		return nil, nil, err
	}
	for _, check := range []healthprobe.Check{{Protocol: healthprobe.TCP}, {
		Protocol: healthprobe.HTTPS, Path: "/other", StatusCodes: healthprobe.Range{Min: 200, Max: 200},
		IntervalSeconds: 23, TimeoutSeconds: 7, HealthyThreshold: 7, UnhealthyThreshold: 7,
	}} {
		other, err := annotationsWith(s, in, check)
		for key, value := range annotations {
			if err == nil && other[key] != value {
				ofChecks = append(ofChecks, key)
			}
		}
	}
	return annotations, ofChecks, nil
}

func annotationsWith(s snapshot, in Input, check healthprobe.Check) (map[string]string, error) {
	spec := *in.Spec.DeepCopy()
	if spec.From, spec.Adopt = "", false; len(spec.Ports) == 0 {
		spec.Ports = []Port{{Port: httpPort, Protocol: corev1.ProtocolTCP}}
	}
	whole, err := complete(spec, nil)
	if err != nil {
		return nil, err
	}
	whole.Spec.Adopt = in.Spec.Adopt && in.Live != nil
	in.Spec, in.Checks = whole.Spec, nil
	for _, port := range in.Spec.Ports {
		check.Port = max(port.TargetPort.IntVal, 1)
		in.Checks = append(in.Checks, healthprobe.Result{Port: port.Port, Protocol: port.Protocol, TargetPort: check.Port, Fidelity: healthprobe.Exact, Check: check})
	}
	rendered, err := Render(s.target, in)
	if err != nil {
		return nil, err
	}
	annotations := maps.Clone(rendered.front(s.frontKey()).GetAnnotations())
	maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, storedPrefix) })
	return annotations, nil
}
