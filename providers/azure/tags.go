package azure

import (
	"strings"
	"time"

	"github.com/lbkit/lbkit/expose"
)

// createdTag dates an address, for which Azure reports no creation time.
const createdTag = "lbkitcreated"

func markTags(mark expose.Mark) map[string]*string {
	tags := map[string]*string{}
	for k, v := range mark.Tags() {
		tags[k] = &v
	}
	return tags
}

// readTags folds the keys, in which Azure ignores case.
func readTags(tags map[string]*string) map[string]string {
	plain := make(map[string]string, len(tags))
	for k, v := range tags {
		plain[strings.ToLower(k)] = value(v)
	}
	return plain
}

// createdAt returns the zero time for a tag that is absent or was edited.
func createdAt(tags map[string]string) time.Time {
	created, _ := time.Parse(time.RFC3339, tags[createdTag])
	return created
}
