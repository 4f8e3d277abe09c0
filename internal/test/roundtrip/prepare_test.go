package roundtrip

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
)

// Prepare comes before the Service that a Spec takes its ports from. A rule about ports
// must then not refuse it, and it must reserve the addresses that Render will need.
func TestWhatRendersCanBePreparedWithoutItsPorts(t *testing.T) {
	for _, target := range targets() {
		t.Run(target.Traits().Name, func(t *testing.T) {
			d, accepted := newDice(target, *seed), 0
			for range 10 * *specs {
				in, err := expose.Resolve(d.spec(), nil, []*corev1.Pod{d.pod()})
				if err != nil {
					continue
				}
				want, err := target.Validate(in)
				if err != nil {
					continue
				}
				accepted++
				bare := in.Spec
				bare.Selector, bare.Ports = nil, nil
				if got, err := target.Validate(expose.Input{Spec: bare}); err != nil || !slices.Equal(got.Addresses, want.Addresses) {
					t.Fatalf("without its ports, %s needs %v, %v; want %v", show(in.Spec), got.Addresses, err, want.Addresses)
				}
			}
			if accepted == 0 {
				t.Error("no Spec was accepted")
			}
		})
	}
}
