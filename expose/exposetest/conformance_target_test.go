package exposetest

import (
	"errors"
	"slices"
	"strconv"
	"testing"

	"github.com/lbkit/lbkit/expose"
)

// careless is a target that answers every Spec alike.
type careless struct {
	target
	refusal error
	// renders, if set, counts the renderings and leaks into them.
	renders *int
}

func (c careless) Validate(expose.Input) (expose.Needs, error) { return expose.Needs{}, c.refusal }

func (c careless) Render(expose.Input) (expose.Objects, error) {
	if c.renders == nil {
		return expose.Objects{}, nil
	}
	*c.renders++
	return expose.Objects{Annotations: map[string]string{"n": strconv.Itoa(*c.renders)}}, nil
}

// carelessIngress serves an Ingress, so expose renders less for it.
type carelessIngress struct{ careless }

func (carelessIngress) Traits() expose.Traits {
	return expose.Traits{Name: "careless", Front: expose.KindIngress}
}

func TestConformanceCatchesTargets(t *testing.T) {
	settings := []string{"internal scope", "PROXY protocol", "static IP", "DNS label", "TLS from a Secret", "managed certificate", "health check"}
	all := slices.Concat(settings, []string{"source ranges"})
	tests := []struct {
		name    string
		target  expose.Target
		failing []string
	}{
		{"sound", target{}, nil},
		{"ignores every setting", careless{}, settings},
		{"ignores every setting of an Ingress", carelessIngress{}, all},
		{"is not deterministic", careless{renders: new(0)}, []string{"repeat"}},
		{"refuses everything", careless{refusal: expose.ErrUnsupported}, []string{"repeat"}},
		{"refuses without a sentinel", careless{refusal: errors.New("no")}, append([]string{"repeat"}, all...)},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var failing []string
			for _, c := range targetCases() {
				if fails(t, c, Harness{Provider: expose.Provider{Target: tt.target}}) {
					failing = append(failing, c.name)
				}
			}
			if !slices.Equal(failing, tt.failing) {
				t.Errorf("failing cases = %q; want %q", failing, tt.failing)
			}
		})
	}
}
