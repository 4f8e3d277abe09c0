package aws

import (
	"iter"
	"maps"
	"slices"

	"github.com/lbkit/lbkit/expose"
)

// Neither Elastic IPs nor certificates have a name, so it is kept in the tag that
// the console shows as one.
const tagName = "Name"

// tagsFor returns the tags of a new resource.
func tagsFor(name string, mark expose.Mark) map[string]string {
	tags := mark.Tags()
	tags[tagName] = name
	return tags
}

func resourceOf(id string, tags map[string]string) expose.Resource {
	return expose.Resource{ID: id, Name: tags[tagName], Mark: expose.MarkFromTags(tags)}
}

// inOrder yields the tags by key, so that a request is the same every time.
func inOrder(tags map[string]string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, key := range slices.Sorted(maps.Keys(tags)) {
			if !yield(key, tags[key]) {
				return
			}
		}
	}
}
