// Package lint finds, offline and without credentials, why manifests will not
// give a working load balancer.
//
// [Run] applies the rules that hold on every cloud, and those of a target that
// implements [Rules]. It reports only what the input shows: an object that is
// absent is assumed to exist and to be right.
package lint

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/manifest"
	"github.com/lbkit/lbkit/internal/safetext"
)

// An Input is the content of one file: YAML or JSON, in UTF-8, UTF-16 or UTF-32,
// holding objects, lists of them, or values for the ingress-nginx chart.
type Input struct {
	// Name is how findings and errors refer to it.
	Name string
	Data []byte
}

// Options adjust [Run].
type Options struct {
	// Namespace is that of objects that name none. It defaults to "default".
	Namespace string
	// Now is when certificates must be valid. It defaults to the present.
	Now time.Time
}

// Run lints the inputs together, as one set of objects, and returns the findings
// in order of input and line. The list is empty, not nil, if there are none.
// With a nil target only the rules that need no load balancer apply.
//
// An error means that the input could not be read; it names the file, the line
// and the cause.
func Run(target expose.Target, inputs []Input, opts Options) ([]Finding, error) {
	files, order := make([]manifest.File, len(inputs)), map[string]int{}
	for i, in := range inputs {
		files[i] = manifest.File(in)
		order[safetext.Line(in.Name)] = i
	}
	set, err := manifest.Read(files, opts.Namespace)
	if err != nil {
		return nil, err
	}
	charts := findCharts(set)
	if len(set.Objects)+len(charts) == 0 && len(set.Others) > 0 {
		return nil, &manifest.Error{File: set.Others[0].File, Line: set.Others[0].Root.Line,
			Err: errors.New("nothing to lint: this is neither a Kubernetes object, with apiVersion and kind, nor values for ingress-nginx")}
	}
	l := &linter{scope: newScope(set), now: cmp.Or(opts.Now, time.Now()), listeners: map[*Object][]Listener{}}
	l.rules, _ = target.(Rules)
	for _, obj := range l.objects {
		l.object(obj)
	}
	l.selectors()
	l.nginxObjects()
	l.nginxCharts(charts)

	slices.SortStableFunc(l.findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(order[a.File], order[b.File]), cmp.Compare(a.Line, b.Line))
	})
	return distinct(l.findings), nil
}

// distinct drops repeats, as when two paths of an Ingress share a backend.
func distinct(findings []Finding) []Finding {
	out, seen := []Finding{}, map[Finding]bool{}
	for _, f := range findings {
		if !seen[f] {
			out, seen[f] = append(out, f), true
		}
	}
	return out
}

// A scope is the objects that can see each other.
type scope struct {
	set      *manifest.Set
	pods     *healthprobe.Index
	objects  []*Object
	bySource map[*manifest.Object]*Object
	byKind   map[string][]*Object
}

func newScope(set *manifest.Set) *scope {
	s := &scope{set: set, pods: healthprobe.NewIndex(set.Pods()), bySource: map[*manifest.Object]*Object{}, byKind: map[string][]*Object{}}
	for _, source := range set.Objects {
		obj := s.wrap(source)
		s.objects, s.bySource[source] = append(s.objects, obj), obj
		s.byKind[obj.Kind] = append(s.byKind[obj.Kind], obj)
	}
	return s
}

func (s *scope) find(kind, namespace, name string) *Object {
	return s.bySource[s.set.Find(kind, namespace, name)]
}

// A linter is one run.
type linter struct {
	*scope
	rules     Rules // may be nil
	now       time.Time
	listeners map[*Object][]Listener
	findings  []Finding
}

func (l *linter) add(findings ...Finding) { l.findings = append(l.findings, findings...) }

func (l *linter) object(obj *Object) {
	l.add(flaws(obj)...)
	l.add(l.balancer(obj)...)
	switch {
	case obj.Service != nil:
		l.add(serviceFields(obj)...)
		l.add(targetPorts(obj)...)
		l.add(podCertificate(obj, l.listeners[obj])...)
	case obj.Ingress != nil:
		l.add(ingressBackends(obj)...)
		l.add(ingressCertificates(obj)...)
	case obj.Group == gatewayGroup && obj.Kind == "Gateway":
		l.add(gatewayCertificates(obj)...)
	case obj.Group == gatewayGroup:
		l.add(routeBackends(obj)...)
	case obj.Kind == "Secret":
		l.add(secretCertificate(obj, l.now)...)
	case obj.source.Pod != nil && !l.set.Superseded(obj.source):
		l.add(podSpec(obj)...)
	}
}

// balancer applies the target's rules, and ours to the listeners that it reports.
func (l *linter) balancer(obj *Object) []Finding {
	if l.rules == nil {
		return nil
	}
	report := l.rules.Lint(obj)
	l.listeners[obj] = report.Listeners
	findings := slices.Clone(report.Findings)
	paths := pathsOf(obj, report.Listeners)
	for _, p := range paths {
		findings = append(append(findings, p.tls()...), p.health(paths)...)
	}
	return findings
}
