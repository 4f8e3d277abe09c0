// Package fielddiff predicts, without asking the server, which fields a
// server-side apply would change and whose they are.
package fielddiff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Change is one field that an apply would set or remove.
type Change struct {
	// Path is like "spec.ports[80/TCP].name" or "metadata.annotations[a/b]".
	Path string
	// From and To are empty for an absent field.
	From, To string
	// Removed tells a field that goes from one that becomes empty.
	Removed bool
	// Holder is another manager that has set the field to another value.
	Holder string
}

// Annotation returns the key, if the change is to an annotation.
func (c Change) Annotation() (string, bool) {
	key, ok := strings.CutPrefix(c.Path, "metadata.annotations[")
	return strings.TrimSuffix(key, "]"), ok
}

// Unheld lists the labels, annotations and spec fields of config that live lacks, by
// path. Fields that the server or others added do not count against it.
func Unheld(live, config map[string]any) (changes []Change) {
	have := flatten(live)
	for path, want := range flatten(config) {
		if got, ok := have[path]; !ok || !covers(got, want) {
			changes = append(changes, Change{Path: path, From: format(got), To: format(want)})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	return changes
}

// Changes lists what applying config as manager would change in live, by path.
// A list item that comes or goes is one change.
func Changes(live, config map[string]any, managed []metav1.ManagedFieldsEntry, manager string) []Change {
	have, want := flatten(live), flatten(config)
	ours, others := ownedBy(managed, manager), heldBesides(managed, manager)
	var changes []Change
	for path, to := range want {
		from, present := have[path]
		if _, isItem := to.(item); present && (isItem || reflect.DeepEqual(from, to)) {
			continue
		}
		change := Change{Path: path, From: format(from), To: format(to)}
		if present {
			change.Holder = others.owner(path)
		}
		changes = append(changes, change)
	}
	for path, from := range have {
		if _, kept := want[path]; !kept && ours.owner(path) != "" && others.owner(path) == "" {
			changes = append(changes, Change{Path: path, From: format(from), Removed: true})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	whole := "\x00"
	return slices.DeleteFunc(changes, func(c Change) bool {
		if strings.HasPrefix(c.Path, "spec.") && strings.HasSuffix(c.Path, "]") {
			whole = c.Path + "."
		}
		return strings.HasPrefix(c.Path, whole)
	})
}

// item stands for an element of a keyed list, whose fields have paths of their own.
type item struct{ summary string }

// keyed reports whether the list at path is merged by key rather than replaced.
func keyed(path string) bool { return path == "spec.ports" || path == "spec.listeners" }

func itemPath(list string, fields map[string]any) string {
	if list == "spec.ports" {
		protocol, _ := fields["protocol"].(string)
		return fmt.Sprintf("%s[%v/%s]", list, fields["port"], cmp.Or(protocol, "TCP"))
	}
	return fmt.Sprintf("%s[%v]", list, fields["name"])
}

func childPath(parent, name string) string {
	switch parent {
	case "":
		return name
	case "metadata.annotations", "metadata.labels":
		return parent + "[" + name + "]"
	}
	return parent + "." + name
}

func flatten(obj map[string]any) map[string]any {
	flat := map[string]any{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		fields, isMap := value.(map[string]any)
		list, isList := value.([]any)
		switch {
		case value == nil:
		case isMap && path != "spec.selector": // A selector is replaced whole.
			for name, child := range fields {
				walk(childPath(path, name), child)
			}
		case isList && keyed(path):
			for _, element := range list {
				fields, _ := element.(map[string]any)
				flat[itemPath(path, fields)] = item{format(fields)}
				walk(itemPath(path, fields), element)
			}
		default:
			flat[path] = value
		}
	}
	metadata, _ := obj["metadata"].(map[string]any)
	walk("metadata.annotations", metadata["annotations"])
	walk("metadata.labels", metadata["labels"])
	walk("spec", obj["spec"])
	return flat
}

// covers reports whether got is want, but for defaults filled in inside lists.
func covers(got, want any) bool {
	switch want := want.(type) {
	case item:
		return true
	case []any:
		list, _ := got.([]any)
		return slices.EqualFunc(list, want, coversElement)
	}
	return reflect.DeepEqual(got, want)
}

func coversElement(got, want any) bool {
	wantFields, ok := want.(map[string]any)
	if !ok {
		return covers(got, want)
	}
	gotFields, _ := got.(map[string]any)
	for name, value := range wantFields {
		if !coversElement(gotFields[name], value) {
			return false
		}
	}
	return true
}

// format prints scalars and lists of strings plainly, and the rest as JSON.
func format(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case item:
		return v.summary
	case []any:
		var words []string
		for _, element := range v {
			if word, ok := element.(string); ok {
				words = append(words, word)
			}
		}
		if len(words) == len(v) {
			return strings.Join(words, ",")
		}
	}
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(data)
}
