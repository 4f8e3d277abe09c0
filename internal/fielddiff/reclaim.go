package fielddiff

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Reclaim returns managed fields in which manager has applied those fields of other
// managers that take picks, and they have not. It returns nil if take picks none.
//
// Unlike a forced apply, this also lets the next apply remove such a field.
func Reclaim(managed []metav1.ManagedFieldsEntry, manager string, take func(holder, path string) bool) []metav1.ManagedFieldsEntry {
	ours := metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationApply, FieldsType: "FieldsV1"}
	var rest []metav1.ManagedFieldsEntry
	taken := fieldpath.NewSet()
	for _, entry := range managed {
		if applied(entry, manager) {
			ours = entry
			continue
		}
		set, picked := setOf(entry), fieldpath.NewSet()
		set.Iterate(func(p fieldpath.Path) {
			if entry.Subresource == "" && take(entry.Manager, spell(p)) {
				picked.Insert(p.Copy())
			}
		})
		if !picked.Empty() {
			// A map or list that is left empty would be read as theirs whole.
			left := set.Difference(picked)
			emptied := left.Leaves().Difference(set.Leaves())
			taken, set = taken.Union(picked), left.Difference(emptied)
			if ours.APIVersion == "" {
				ours.APIVersion, ours.Time = entry.APIVersion, entry.Time
			}
			if entry.FieldsV1 = fieldsOf(set); set.Empty() {
				continue
			}
		}
		rest = append(rest, entry)
	}
	if taken.Empty() {
		return nil
	}
	ours.FieldsV1 = fieldsOf(taken.Union(setOf(ours)))
	return append(rest, ours)
}

func fieldsOf(set *fieldpath.Set) *metav1.FieldsV1 {
	fields := &metav1.FieldsV1{}
	data, _ := set.ToJSON() // It came from JSON.
	_ = fields.UnmarshalJSON(data)
	return fields
}

// Sole returns the paths of config that no other manager holds, in order. An item
// of a list stands for its fields; see [Item].
func Sole(config map[string]any, managed []metav1.ManagedFieldsEntry, manager string) []string {
	others := heldBesides(managed, manager)
	var paths []string
	for path := range flatten(config) {
		if item := Item(path); others.owner(path) == "" && (item == path || others.owner(item) != "") {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Item returns the item of a list that a path leads into, or else the path.
func Item(path string) string {
	if end := strings.Index(path, "]."); end >= 0 && strings.HasPrefix(path, "spec.") {
		return path[:end+1]
	}
	return path
}
