// Package nearest finds the name that someone probably meant to type.
package nearest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// longest bounds the work spent on one word; no real key or field is longer.
const longest = 320

// To returns the candidate that is fewest edits away from word, ignoring
// letter case, and that number. Of equally near candidates it returns the
// first. With no candidates it returns "".
func To(word string, candidates []string) (best string, edits int) {
	word = strings.ToLower(word[:min(len(word), longest)])
	for _, c := range candidates {
		if d := levenshtein.ComputeDistance(word, strings.ToLower(c)); best == "" || d < edits {
			best, edits = c, d
		}
	}
	return best, edits
}
