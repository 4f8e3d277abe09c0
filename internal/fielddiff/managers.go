package fielddiff

import (
	"bytes"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Manager returns the field manager under which lbkit applies for an owner.
func Manager(owner string) string { return "lbkit/" + owner }

// Owns reports whether manager has applied the field.
func Owns(managed []metav1.ManagedFieldsEntry, manager, path string) bool {
	return ownedBy(managed, manager).owner(path) != ""
}

// Holder returns a manager other than the given one that has set the field, or "".
func Holder(managed []metav1.ManagedFieldsEntry, manager, path string) string {
	return heldBesides(managed, manager).owner(path)
}

// Sets reports whether one entry of an object's managed fields has the field.
func Sets(entry metav1.ManagedFieldsEntry, path string) bool {
	o := ownership{}
	o.add(entry)
	return o.owner(path) != ""
}

// AddedFinalizer reports whether one of the object's finalizers is the entry's.
func AddedFinalizer(entry metav1.ManagedFieldsEntry) (added bool) {
	setOf(entry).Iterate(func(p fieldpath.Path) { added = added || len(p) == 3 && spell(p) == "metadata.finalizers" })
	return added
}

// ownership maps a path to a manager. A path that ends in "*" covers all below it.
type ownership map[string]string

// ownedBy returns the fields that manager has applied.
func ownedBy(managed []metav1.ManagedFieldsEntry, manager string) ownership {
	ours := ownership{}
	for _, entry := range managed {
		if applied(entry, manager) {
			ours.add(entry)
		}
	}
	return ours
}

// heldBesides returns the fields of all other entries.
func heldBesides(managed []metav1.ManagedFieldsEntry, manager string) ownership {
	others := ownership{}
	for _, entry := range managed {
		if !applied(entry, manager) {
			others.add(entry)
		}
	}
	return others
}

func applied(entry metav1.ManagedFieldsEntry, manager string) bool {
	return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply
}

// setOf returns no fields for an entry that cannot be read.
func setOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := fieldpath.NewSet()
	if entry.FieldsV1 == nil {
		return set
	}
	if data, err := entry.FieldsV1.MarshalJSON(); err != nil || set.FromJSON(bytes.NewReader(data)) != nil {
		return fieldpath.NewSet()
	}
	return set
}

func (o ownership) add(entry metav1.ManagedFieldsEntry) {
	set := setOf(entry)
	set.Iterate(func(p fieldpath.Path) { o[spell(p)] = entry.Manager })
	set.Leaves().Iterate(func(p fieldpath.Path) {
		if path := spell(p); strings.HasPrefix(path, "spec.") {
			o[path+"*"] = entry.Manager
		}
	})
}

// spell writes a path as a Change does. It ends at a list that is replaced whole.
func spell(p fieldpath.Path) (path string) {
	for _, element := range p {
		switch {
		case element.FieldName != nil:
			path = childPath(path, *element.FieldName)
		case element.Key != nil && keyed(path):
			key := map[string]any{}
			for _, field := range *element.Key {
				key[field.Name] = field.Value.Unstructured()
			}
			path = itemPath(path, key)
		default:
			return path
		}
	}
	return path
}

func (o ownership) owner(path string) string {
	if manager := o[path]; manager != "" {
		return manager
	}
	for i, c := range path {
		if manager := o[path[:i]+"*"]; (c == '.' || c == '[') && manager != "" {
			return manager
		}
	}
	return ""
}
