package azure

import (
	"fmt"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/providers/azure/azuretarget"
)

// HealthCheck returns the check as the probe of a load balancer that you build
// yourself. The check must name its port, and the probe has no name yet.
//
// Numbers are brought into Azure's ranges, and only the status 200 passes. A
// request that Azure cannot make, such as gRPC or one with a Host, is
// [expose.ErrUnsupported].
func HealthCheck(check healthprobe.Check) (*armnetwork.Probe, error) {
	if err := check.Validate(); err != nil {
		return nil, fmt.Errorf("%w: %w", expose.ErrInvalid, err)
	}
	if check.Port == 0 {
		return nil, fmt.Errorf("health check %v is %w: an Azure probe needs a port", check, expose.ErrInvalid)
	}
	limits := azuretarget.New(azuretarget.Config{}).Limits(expose.Spec{})
	fitted := healthprobe.Fit(limits, healthprobe.Result{TargetPort: check.Port, Check: check})[0]
	if fitted.Fidelity != healthprobe.Exact && fitted.Fidelity != healthprobe.Adjusted {
		return nil, fmt.Errorf("health check %v is %w on Azure (%s); use TCP, or HTTP without a Host", check, expose.ErrUnsupported, fitted.Notes[0].Code)
	}
	check = fitted.Check
	properties := &armnetwork.ProbePropertiesFormat{
		Protocol: new(armnetwork.ProbeProtocolTCP), Port: &check.Port,
		IntervalInSeconds: &check.IntervalSeconds, ProbeThreshold: &check.UnhealthyThreshold,
	}
	switch check.Protocol {
	case healthprobe.HTTP:
		properties.Protocol, properties.RequestPath = new(armnetwork.ProbeProtocolHTTP), &check.Path
	case healthprobe.HTTPS:
		properties.Protocol, properties.RequestPath = new(armnetwork.ProbeProtocolHTTPS), &check.Path
	}
	return &armnetwork.Probe{Properties: properties}, nil
}
