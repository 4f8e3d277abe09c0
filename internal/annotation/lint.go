package annotation

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/lint"
	"github.com/lbkit/lbkit/internal/nearest"
	"github.com/lbkit/lbkit/internal/safetext"
)

// Validate returns an error matching expose.ErrInvalid for each value that the
// controller would reject or misread on an object of that kind. Unknown and
// ignored keys pass.
func (t *Table) Validate(kind string, annotations map[string]string) error {
	var errs []error
	for _, key := range sortedKeys(annotations) {
		if e := t.read(kind, key); e != nil {
			if err := e.invalid(key, annotations[key]); err != nil {
				errs = append(errs, fmt.Errorf("%w: %w", expose.ErrInvalid, err))
			}
		}
	}
	return errors.Join(errs...)
}

func (e *entry) invalid(key, value string) error {
	switch err := e.check(value); {
	case err == nil:
		return nil
	case e.secret:
		return fmt.Errorf("annotation %s has a value that the controller cannot read", key)
	default:
		return fmt.Errorf("annotation %s is %s: %w", key, safetext.Quote(value), err)
	}
}

// Lint checks each annotation of obj by itself: InvalidAnnotation for a bad
// value, UnknownAnnotation for a key that does not exist, and IgnoredAnnotation
// for a real key that has no effect there. Objects of a kind that the table
// never mentions have no findings.
func (t *Table) Lint(obj *lint.Object) []lint.Finding {
	if !slices.ContainsFunc(t.entries, func(e *entry) bool { return slices.Contains(e.kinds, obj.Kind) }) {
		return nil
	}
	var findings []lint.Finding
	for _, key := range sortedKeys(obj.Annotations) {
		if e := t.find(obj.Kind, key); e != nil {
			findings = append(findings, t.lintKnown(obj, e, key)...)
		} else {
			findings = append(findings, t.lintUnknown(obj, key)...)
		}
	}
	return findings
}

func (t *Table) lintKnown(obj *lint.Object, e *entry, key string) []lint.Finding {
	at, value := obj.Annotation(key), obj.Annotations[key]
	ignored := func(why, advice string) []lint.Finding {
		message := fmt.Sprintf("annotation %s has no effect: %s", key, why)
		return []lint.Finding{at.Warning(lint.IgnoredAnnotation, message, lint.Fix{Advice: advice, Remove: []string{key}})}
	}
	switch kinds := strings.Join(e.kinds, " or "); {
	case e.ignored != "":
		return ignored(t.controller+" does not read it", e.ignored)
	case !slices.Contains(e.kinds, obj.Kind):
		return ignored(t.controller+" reads it only on the "+kinds, "Move it to the "+kinds+".")
	case e.namesAbsentPort(obj.Service, key):
		return ignored("the Service has no such port", "The number in the key is the Service's port, not its targetPort or nodePort.")
	}
	err := e.invalid(key, value)
	if err == nil {
		return nil
	}
	fix := lint.Fix{Advice: "Correct the value, or else:", Remove: []string{key}}
	if repaired := e.repair(value); repaired != "" && !e.secret {
		fix = lint.Fix{Annotations: map[string]string{key: repaired}}
	}
	return []lint.Finding{at.Error(lint.InvalidAnnotation, err.Error(), fix)}
}

func (e *entry) namesAbsentPort(svc *corev1.Service, key string) bool {
	if svc == nil || len(svc.Spec.Ports) == 0 || !strings.Contains(e.name, portHole) {
		return false
	}
	port := e.pattern.FindStringSubmatch(key)[1]
	return !slices.ContainsFunc(svc.Spec.Ports, func(p corev1.ServicePort) bool { return strconv.Itoa(int(p.Port)) == port })
}

// slip is how far from a real key one outside our prefixes may be and still
// count as a misspelling of it.
const slip = 2

func (t *Table) lintUnknown(obj *lint.Object, key string) []lint.Finding {
	candidates, claimed := t.candidates(obj, key), t.Claims(key)
	if !claimed { // most keys are others', and comparing lengths is cheap
		candidates = slices.DeleteFunc(candidates, func(c string) bool { return max(len(c)-len(key), len(key)-len(c)) > slip })
	}
	best, edits := nearest.To(key, candidates)
	if !claimed && (best == "" || edits > slip) {
		return nil
	}
	message := fmt.Sprintf("%s does not know annotation %s and ignores it", t.controller, key)
	fix := lint.Fix{Remove: []string{key}}
	if best != "" {
		message += "; the nearest key is " + best
		// A distant key is a hint, not something to paste.
		_, taken := obj.Annotations[best]
		if e := t.find(obj.Kind, best); e != nil && !e.secret && !taken && edits <= max(slip, len(key[strings.LastIndex(key, "/")+1:])/4) {
			fix.Annotations = map[string]string{best: obj.Annotations[key]}
		}
	}
	return []lint.Finding{obj.Annotation(key).Warning(lint.UnknownAnnotation, message, fix)}
}

var portInKey = regexp.MustCompile(`[_-]([0-9]{1,5})[_-]`)

// candidates returns the keys that are read on obj, their holes filled from key.
func (t *Table) candidates(obj *lint.Object, key string) []string {
	port := "80"
	if m := portInKey.FindStringSubmatch(key); m != nil {
		port = m[1]
	} else if obj.Service != nil && len(obj.Service.Spec.Ports) > 0 {
		port = strconv.Itoa(int(obj.Service.Spec.Ports[0].Port))
	}
	fill := strings.NewReplacer(portHole, port, nameHole, key[strings.LastIndexAny(key, "./")+1:])
	var names []string
	for _, e := range t.entries {
		if e.ignored == "" && slices.Contains(e.kinds, obj.Kind) {
			names = append(names, fill.Replace(e.name))
		}
	}
	return names
}
