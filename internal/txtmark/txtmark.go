// Package txtmark is the ownership record of a DNS name, for DNS services whose
// record sets take no tags.
//
// The record is a TXT at "_lbkit.<name>", because a CNAME shares its name with
// nothing. It lists the types that it covers, so that a set which someone adds
// beside ours stays theirs.
package txtmark

import (
	"slices"
	"strings"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/lbendpoint"
)

// TTL is the record's time to live, in seconds.
const TTL = 300

const (
	prefix = "_lbkit."
	// A "*" is a wildcard only as the first label, so it is spelled out.
	wildcard = "_wildcard."
	types    = " types="
)

// Name returns where the ownership record of name stands.
func Name(name string) string {
	if rest, ok := strings.CutPrefix(name, "*."); ok {
		return prefix + wildcard + rest
	}
	return prefix + name
}

// Subject is the inverse of Name. It reports false for any other name.
func Subject(txtName string) (string, bool) {
	name, ok := strings.CutPrefix(txtName, prefix)
	if rest, wild := strings.CutPrefix(name, wildcard); wild {
		name = "*." + rest
	}
	return name, ok
}

// Value returns the quoted record that claims the change's sets, or "" if it has
// none. The longest one fits a single TXT string.
func Value(c expose.NameChange) string {
	if len(c.Sets) == 0 {
		return ""
	}
	var covered []string
	for _, s := range c.Sets {
		covered = append(covered, string(s.Type))
	}
	slices.Sort(covered)
	return `"` + c.Mark.String() + types + strings.Join(covered, ",") + `"`
}

// Apply reads an ownership record's value into the name's Claim and the marks of
// its sets. Text that lbkit did not write claims nothing.
func Apply(name *expose.Name, value string) {
	value = strings.Trim(value, `"`)
	name.Claim = expose.MarkFromString(value)
	_, list, _ := strings.Cut(value, types)
	list, _, _ = strings.Cut(list, " ")
	for covered := range strings.SplitSeq(list, ",") {
		for i, s := range name.Sets {
			if s.Type == lbendpoint.RecordType(covered) {
				name.Sets[i].Mark = name.Claim
			}
		}
	}
}
