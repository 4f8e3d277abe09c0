package txtmark

import (
	"strings"
	"testing"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/lbendpoint"
)

// Released code has stored these forms, so they never change.
const stored = `"lbkit=1 owner=prod-eu namespace=shop name=public types=A,AAAA"`

func TestNames(t *testing.T) {
	for name, want := range map[string]string{"api.example.com": "_lbkit.api.example.com", "*.example.com": "_lbkit._wildcard.example.com"} {
		if back, ok := Subject(want); Name(name) != want || back != name || !ok {
			t.Errorf("Name(%q) = %q, and back %q, %v; want %q", name, Name(name), back, ok, want)
		}
		if _, ok := Subject(name); ok {
			t.Errorf("%q passes for an ownership record", name)
		}
	}
}

func TestValues(t *testing.T) {
	mark := expose.Mark{Owner: "prod-eu", Namespace: "shop", Name: "public"}
	sets := func() []expose.RecordSet { return []expose.RecordSet{{Type: lbendpoint.AAAA}, {Type: lbendpoint.A}} }
	if got := Value(expose.NameChange{Mark: mark, Sets: sets()}); got != stored {
		t.Errorf("Value = %s; want %s", got, stored)
	}
	var none expose.Mark
	for value, want := range map[string][3]expose.Mark{ // claim, AAAA, A
		stored:                                  {mark, mark, mark},
		strings.Replace(stored, ",AAAA", "", 1): {mark, none, mark},
		`"v=spf1 types=A"`:                      {},
	} {
		name := expose.Name{Sets: sets()}
		if Apply(&name, value); [3]expose.Mark{name.Claim, name.Sets[0].Mark, name.Sets[1].Mark} != want {
			t.Errorf("Apply(%s) gives %+v; want %+v", value, name, want)
		}
	}
	long := strings.Repeat("x", 63)
	if n := len(Value(expose.NameChange{Mark: expose.Mark{Owner: long, Namespace: long, Name: long}, Sets: sets()})); n > 255 {
		t.Errorf("the longest value has %d bytes", n)
	}
}
