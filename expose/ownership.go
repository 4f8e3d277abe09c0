package expose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbkit/lbkit/internal/fielddiff"
)

// owned is a cloud resource that can bear a mark.
type owned interface{ resource() Resource }

// choose returns the one to keep among the resources that bear our mark: one that
// is preferred, else an attached one, else that of the lowest ID. If there are
// only foreign ones it fails with ErrNotOwned.
func choose[T owned](found []T, mark Mark, kind Kind, preferred func(T) bool) (best T, ok bool, err error) {
	rank := func(item T) string {
		r := item.resource()
		return fmt.Sprint(preferred == nil || !preferred(item), !r.InUse, r.ID) // "false" sorts first
	}
	for _, item := range found {
		if item.resource().Mark == mark && (!ok || rank(item) < rank(best)) {
			best, ok = item, true
		}
	}
	if !ok && len(found) > 0 {
		r := found[0].resource()
		err = notOwned(string(kind)+" "+r.Name, r.Mark, "choose another name")
	}
	return best, ok, err
}

func notOwned(what string, mark Mark, wayOut string) error {
	holder := "lbkit did not make it"
	if mark != (Mark{}) {
		holder = fmt.Sprintf("it belongs to %s/%s of owner %s", mark.Namespace, mark.Name, mark.Owner)
	}
	return fmt.Errorf("%s is %w (%s); %s", what, ErrNotOwned, holder, wayOut)
}

// marked returns the items that bear the mark. Nothing is deleted on an adapter's
// word alone.
func marked[T owned](items []T, mark Mark) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return item.resource().Mark != mark })
}

func idsOf[T owned](items []T) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.resource().ID
	}
	return ids
}

// ours reports whether an object bears the mark, or has lost it to someone's edit.
func ours(obj Object, mark Mark) bool {
	if found := MarkFromTags(obj.GetLabels()); found != (Mark{}) {
		return found == mark
	}
	return obj.GetName() == mark.Name && obj.GetNamespace() == mark.Namespace &&
		slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == mark.manager() })
}

// adopted reports whether a Service that is ours was made by someone else. In
// doubt it says yes, so that the Service is not deleted.
func adopted(svc *corev1.Service, inv inventory, mark Mark) bool {
	if inv.Version != 0 {
		return inv.Adopted != nil
	}
	hashes, _ := readFields(svc)
	return !fielddiff.Owns(svc.ManagedFields, mark.manager(), "spec.type") && !slices.Contains(hashes, fieldHash("spec.type"))
}

// checkService refuses a live Service that the Spec may not write.
func checkService(svc *corev1.Service, inv inventory, mark Mark, adopt bool) error {
	key := frontKey(KindService, svc.Namespace, svc.Name)
	switch ours, found := ours(svc, mark), MarkFromTags(svc.Labels); {
	case !ours && found != (Mark{}):
		return notOwned(key.String(), found, "choose another name")
	case !ours && !adopt:
		return notOwned(key.String(), found, "adopt it, expose it under another name with from, or leave it to its installer with installedAs")
	case ours && inv.Version == 0 && restorer(svc, mark) != "" && svc.Annotations[keyFields] == "":
		// Nothing is left that tells, so the Spec is believed.
	case ours && adopted(svc, inv, mark) != adopt:
		return fmt.Errorf("spec %s is %w: adopt cannot be switched on a live exposure; delete it first", key.path(), ErrInvalid)
	}
	return nil
}

// oursAlone reports whether lbkit has applied an annotation, and nobody else has set it.
func oursAlone(obj Object, mark Mark, key string) bool {
	managed, path := obj.GetManagedFields(), "metadata.annotations["+key+"]"
	return fielddiff.Owns(managed, mark.manager(), path) && fielddiff.Holder(managed, mark.manager(), path) == ""
}
