package expose

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// createOnly is a resource version that no object has. An apply that carries it
// creates an absent object and conflicts with an existing one, which keeps lbkit
// from capturing what someone created since it looked.
const createOnly = "1"

// objectPlan is the writes to Kubernetes objects.
type objectPlan struct {
	early, late, former []step
	// inventory repeats the Service's step if that changes what it lists.
	inventory []step
	notes     []Note
	// rewritten is the error of an object that admission stored otherwise than asked.
	rewritten error
}

// isLate reports whether an object must wait for the DNS records. A certificate
// asked for sooner fails its HTTP-01 challenge and is retried only slowly.
func isLate(key objectKey) bool { return key.Kind == kindCertificate }

// planObjects compares each rendered object with the live one, and deletes those
// of ours that are no longer rendered.
func planObjects(p plan) (o objectPlan, _ error) {
	s, listed := p.from, p.rendered.keys()
	for _, key := range without(s.inv.Objects, p.rendered.keys()) {
		if obj := s.live[key]; obj != nil && ours(obj, s.mark()) && obj.GetDeletionTimestamp() == nil {
			o.former = append(o.former, removeStep(key, obj, dropImpact(key)))
			listed = append(listed, key) // It stays listed until it is gone.
		}
	}
	configs, err := desiredObjects(p, listed)
	if err != nil {
		return o, err
	}
	for _, config := range configs {
		key := keyOfObject(config)
		live := s.live[key]
		if live != nil && key != s.serviceKey() && !ours(live, s.mark()) {
			return o, notOwned(key.String(), MarkFromTags(live.GetLabels()), "delete it, or expose under another name")
		}
		w := objectWrite{key: key, live: live, config: config}
		if key == s.frontKey() {
			w.takes = p.rendered.takes
		}
		if live != nil {
			differing := unheld(live, w) // The digest differs if anything was dropped.
			rewrites := standingRewrites(w, differing, s.mark())
			notes, err := judgeRewrites(p, key, rewrites)
			o.notes, o.rewritten = append(o.notes, notes...), cmp.Or(o.rewritten, err)
			// A restore is undone at once, while the Spec still tells which fields were ours.
			if len(differing) == len(rewrites) && err == nil && (len(rewrites) > 0 || restorer(live, s.mark()) == "") {
				continue
			}
		}
		switch st, err := planApply(p, w); {
		case err != nil:
			return o, err
		case isLate(key):
			o.late = append(o.late, st)
		default:
			o.early = append(o.early, st)
			if live != nil && live.GetAnnotations()[keyInventory] != config.GetAnnotations()[keyInventory] {
				o.inventory = append(o.inventory, st)
			}
		}
	}
	return o, nil
}

// planApply returns the step that makes an object as it should be.
func planApply(p plan, w objectWrite) (step, error) {
	if mark := p.in.Mark(); w.live != nil {
		var adopted *addition
		if w.key == p.from.serviceKey() && p.in.Spec.Adopt {
			adopted = cmp.Or(p.from.inv.Adopted, &addition{})
		}
		w.reclaimed, w.force = reclaim(w, mark, adopted), adopted == nil && len(w.live.GetManagedFields()) == 0
		w.reclaimed = p.from.yielding.yield(w, mark)
	}
	change, err := compare(p, w)
	if err != nil {
		return step{}, err
	}
	recordFields(w, p.in.Mark())
	w.config.SetResourceVersion(createOnly)
	if w.live != nil {
		w.config.SetUID(w.live.GetUID())
		w.config.SetResourceVersion(w.live.GetResourceVersion())
		markLeaving(p, w, change.Edits)
	}
	return step{Change: change, apply: &w}, nil
}

func markLeaving(p plan, w objectWrite, edits []Edit) {
	unstructured.RemoveNestedField(w.config.Object, "metadata", "annotations", keyLeaving)
	if leaving := leaving(p, w, edits); leaving != "" {
		annotate(w.config, keyLeaving, leaving)
	}
}

// leaving returns the endpoints that the status must lose before it can be
// believed, where no known address says what it must show instead.
func leaving(p plan, w objectWrite, edits []Edit) string {
	if w.key != p.from.frontKey() || len(p.in.wantedAddrs()) > 0 {
		return ""
	}
	if !movesAddress(p.from.traits(), edits) {
		if p.from.assigned() {
			return ""
		}
		return w.live.GetAnnotations()[keyLeaving]
	}
	var words []string
	for _, e := range readReport(w.live).endpoints.Endpoints() {
		words = append(words, e.String())
	}
	return strings.Join(words, ",")
}

// deleting returns an object of the plan that is being deleted, if there is one.
func (p plan) deleting() (objectKey, bool) {
	for _, key := range append([]objectKey{p.from.serviceKey()}, p.rendered.keys()...) {
		if obj := p.from.live[key]; obj != nil && obj.GetDeletionTimestamp() != nil {
			return key, true
		}
	}
	return objectKey{}, false
}

// removeStep deletes exactly the object that was read.
func removeStep(key objectKey, obj Object, impact Impact) step {
	return step{Change: Change{Action: ActionDelete, Kind: Kind(key.Kind), Name: key.path(), Impact: impact}, remove: &objectWrite{key: key, live: obj}}
}
