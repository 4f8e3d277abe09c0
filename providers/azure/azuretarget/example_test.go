package azuretarget_test

import (
	"fmt"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/providers/azure/azuretarget"
)

// Learn offline what Azure makes of a check.
func ExampleNew() {
	limits := azuretarget.New(azuretarget.Config{}).Limits(expose.Spec{})
	fitted := healthprobe.Fit(limits, healthprobe.Result{
		Port: 443, TargetPort: 9000, Check: healthprobe.Check{Protocol: healthprobe.GRPC, Port: 9000},
	})[0]
	fmt.Println(fitted.Fidelity, fitted.Check)
	// Output: fallback TCP :9000
}
