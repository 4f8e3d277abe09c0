package expose

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/fielddiff"
)

// This file lets an adopted Service keep its own words. Two values mean the same if
// the target imports the same Spec from both. And what a Spec renders is already
// so, if the Spec imported from the Service renders it too.

// inTheirWords takes from the rendered Service, and from the Spec's annotations that
// it returns, every difference from the adopted Service that would only say again
// what it says. in has its checks as they were before fitting.
func (r *Rendered) inTheirWords(target Target, in Input) map[string]string {
	if !in.Spec.Adopt || in.Live == nil {
		return in.Spec.Annotations
	}
	want := r.Service
	theirs := asItWillStand(in, want)
	imported, err := readBack(target, theirs, nil)
	if err != nil {
		return in.Spec.Annotations
	}
	base, out := renderImported(target, in, imported), want.DeepCopy()
	// base has the Spec's ports too, so what a new port needs would pass for a default.
	addsPort := slices.ContainsFunc(in.Spec.Ports, func(p Port) bool { return findPort(in.Live.Spec.Ports, p.key()) < 0 })
	unchanged, keepsChecks := base != nil && !addsPort && maps.Equal(want.Annotations, base.Annotations), sameChecks(in, imported)
	moves := !containsAll(readReport(in.Live).endpoints.Addrs(), in.wantedAddrs())
	for key, ours := range want.Annotations {
		their, stated := theirs.Annotations[key]
		_, untyped := imported.Annotations[key]
		repeated, repeats := in.Spec.Annotations[key]
		if !stated && unchanged { // The controller's defaults stay its own.
			delete(out.Annotations, key)
		}
		if !stated || their == ours {
			continue
		}
		earlier := oursAlone(in.Live, in.Mark(), key) // It is then what lbkit asked for before.
		asImported := base != nil && base.Annotations[key] == ours && (repeats && repeated == their || keepsChecks && !untyped && !earlier)
		// An importer that takes the address from the status passes over the keys that ask for
		// it, and calls any value of them a synonym.
		passedOver := (moves || earlier) && synonym(target, theirs, key, ours+"x")
		if asImported || !passedOver && synonym(target, theirs, key, ours) {
			out.Annotations[key] = their
		}
	}
	if base != nil {
		keepFields(out, base, in.Live)
	}
	r.Service = out
	r.keepTyped(theirs, imported, in.Spec.Annotations)
	extra := maps.Clone(in.Spec.Annotations)
	maps.DeleteFunc(extra, func(key, value string) bool { // a default that Import spelled out
		_, stated := theirs.Annotations[key]
		return !stated && value != "" && imported.Annotations[key] == value
	})
	return extra
}

// keepTyped makes the rendered Service whole with those of the owner's annotations
// that stand for a typed field, such as source ranges. They stay the owner's.
func (r *Rendered) keepTyped(theirs *corev1.Service, imported Spec, passed map[string]string) {
	for key, value := range theirs.Annotations {
		_, untyped := imported.Annotations[key]
		_, rendered := r.Service.Annotations[key]
		if _, repeated := passed[key]; !untyped && !rendered && !repeated && !bookkeeping(key) {
			annotate(r.Service, key, value)
			r.theirs = append(r.theirs, key)
		}
	}
	slices.Sort(r.theirs)
}

// ours returns a copy of the Service without the annotations that are only repeated.
func (r Rendered) ours() *corev1.Service {
	svc := r.Service.DeepCopy()
	for _, key := range r.theirs {
		delete(svc.Annotations, key)
	}
	return svc
}

// asItWillStand returns the adopted Service with the Spec's ports and policy, on
// which the meaning of annotations depends, and without what lbkit is about to drop.
func asItWillStand(in Input, want *corev1.Service) *corev1.Service {
	svc := in.Live.DeepCopy()
	svc.Spec.ExternalTrafficPolicy = want.Spec.ExternalTrafficPolicy
	for i, p := range in.Spec.Ports {
		j := findPort(svc.Spec.Ports, p.key())
		if j < 0 {
			j, svc.Spec.Ports = len(svc.Spec.Ports), append(svc.Spec.Ports, p.servicePort())
		}
		if svc.Spec.Ports[j].TargetPort = p.TargetPort; in.Checks[i].TargetPort != 0 {
			svc.Spec.Ports[j].TargetPort = intstr.FromInt32(in.Checks[i].TargetPort)
		}
	}
	merged, _ := readStored[addition](svc, keyMerged)
	maps.DeleteFunc(svc.Annotations, func(key, _ string) bool {
		_, rendered := want.Annotations[key]
		_, passed := in.Spec.Annotations[key]
		if rendered || passed || bookkeeping(key) {
			return false
		}
		return slices.Contains(merged.Annotations, key) || oursAlone(svc, in.Mark(), key)
	})
	return svc
}

// renderImported renders the imported Spec for the same pods, or returns nil. It
// borrows what is prepared wherever both Specs ask for the same.
func renderImported(target Target, in Input, imported Spec) *corev1.Service {
	base := in
	base.Spec, base.Checks, base.Prepared.Certificates = imported, slices.Clone(in.Checks), maps.Clone(in.Prepared.Certificates)
	base.Spec.Selector, base.Spec.Ports = in.Spec.Selector, slices.Clone(in.Spec.Ports)
	if !reflect.DeepEqual(imported.StaticIP, in.Spec.StaticIP) {
		base.Spec.StaticIP, base.Prepared.Addresses = nil, nil
	}
	for i, p := range in.Spec.Ports {
		their := imported.port(p.key())
		if base.Spec.Ports[i].Check, base.Spec.Ports[i].TLS = their.Check, their.TLS; !reflect.DeepEqual(their.TLS, p.TLS) {
			delete(base.Prepared.Certificates, p.Port)
		}
		if r := &base.Checks[i]; their.Check != nil {
			r.Check, r.Fidelity, r.Notes = *their.Check, healthprobe.Exact, nil
		}
	}
	if _, err := validate(target, base); err != nil {
		return nil
	}
	base = base.forTarget()
	base.Checks = healthprobe.Fit(target.Limits(base.Spec), base.Checks...)
	objects, err := target.Render(base)
	if err != nil {
		return nil
	}
	return renderService(base.Spec, KindService, objects)
}

// ownChecks lists the ports that have a check of their own. An adopted Service
// whose manifest has such a list keeps it.
func ownChecks(in Input) string {
	if live := in.Live; in.Spec.Adopt && live != nil && live.Annotations[keyOwnChecks] != "" {
		path := "metadata.annotations[" + keyOwnChecks + "]"
		if live.Annotations[keyInventory] == "" || fielddiff.Holder(live.ManagedFields, fielddiff.Manager(in.Owner), path) != "" {
			return live.Annotations[keyOwnChecks]
		}
	}
	var own []string
	for _, p := range in.Spec.Ports {
		if p.Check != nil {
			own = append(own, string(p.key()))
		}
	}
	return strings.Join(own, ",")
}

// port returns the port with that key, or the zero Port.
func (s Spec) port(key portKey) Port {
	if i := slices.IndexFunc(s.Ports, func(p Port) bool { return p.key() == key }); i >= 0 {
		return s.Ports[i]
	}
	return Port{}
}

// sameChecks reports whether the Spec asks for each check that the Service has.
func sameChecks(in Input, imported Spec) bool {
	for i, p := range in.Spec.Ports {
		if their := imported.port(p.key()).Check; their != nil {
			check := *their
			if check.Port = cmp.Or(check.Port, in.Checks[i].TargetPort); check != in.Checks[i].Check {
				return false
			}
		}
	}
	return true
}

// synonym reports whether the Service would mean the same with another value.
func synonym(target Target, svc *corev1.Service, key, value string) bool {
	changed := svc.DeepCopy()
	changed.Annotations[key] = value
	before, err := asWritten(target, svc, nil)
	after, changedErr := asWritten(target, changed, nil)
	return err == nil && changedErr == nil && reflect.DeepEqual(before, after)
}

// meansTheSame reports whether a Service that has an annotation says the same with
// another value of it.
func meansTheSame(target Target, obj Object, key, value string) bool {
	svc, ok := obj.(*corev1.Service)
	if !ok || value == "" || svc.Annotations[key] == "" || target.Traits().Front != KindService {
		return false
	}
	return synonym(target, svc, key, value)
}

// keepFields gives want the owner's value of each field that the Spec leaves as it is.
func keepFields(want, base, live *corev1.Service) {
	theirs := withoutOurs(live)
	for _, field := range optionalFields() {
		// base has the Spec's policy, and so says nothing of the Service's.
		if field.name != "externalTrafficPolicy" && field.equal(&want.Spec, &base.Spec) && field.equal(&live.Spec, &theirs.Spec) {
			field.copy(&want.Spec, &theirs.Spec)
		}
	}
	for i, p := range want.Spec.Ports {
		if j := findPort(theirs.Spec.Ports, keyOf(p.Port, p.Protocol)); j >= 0 {
			want.Spec.Ports[i].AppProtocol = cmp.Or(p.AppProtocol, theirs.Spec.Ports[j].AppProtocol)
		}
	}
}
