package aws

import (
	"fmt"
	"strconv"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/providers/aws/awstarget"
)

// HealthCheck converts a check for a program that builds its own Network Load
// Balancer. The SDK has no type for a check, so the result is the input of a
// target group with only the check's fields set. The check's port is taken as a
// port of the targets, and zero as the traffic port.
//
// Numbers are clamped to what AWS takes. A request that it cannot make, such as
// gRPC or one with a Host, is [expose.ErrUnsupported].
func HealthCheck(check healthprobe.Check) (*elbv2.CreateTargetGroupInput, error) {
	if err := check.Validate(); err != nil {
		return nil, fmt.Errorf("%w: %w", expose.ErrInvalid, err)
	}
	limits := awstarget.NLBIP(awstarget.Config{}).Limits(expose.Spec{})
	fitted := healthprobe.Fit(limits, healthprobe.Result{TargetPort: check.Port, Check: check})[0]
	c := fitted.Check
	if c.Protocol != check.Protocol {
		return nil, fmt.Errorf("health check %v is %w on AWS: %s; use a TCP check", check, expose.ErrUnsupported, fitted.Notes[0].Message)
	}
	group := &elbv2.CreateTargetGroupInput{
		HealthCheckEnabled: new(true), HealthCheckProtocol: types.ProtocolEnum(c.Protocol), HealthCheckPort: new("traffic-port"),
		HealthCheckIntervalSeconds: &c.IntervalSeconds, HealthCheckTimeoutSeconds: &c.TimeoutSeconds,
		HealthyThresholdCount: &c.HealthyThreshold, UnhealthyThresholdCount: &c.UnhealthyThreshold,
	}
	if c.Port != 0 {
		group.HealthCheckPort = new(strconv.Itoa(int(c.Port)))
	}
	if c.Protocol.IsHTTP() {
		group.HealthCheckPath, group.Matcher = &c.Path, &types.Matcher{HttpCode: new(c.StatusCodes.String())}
	}
	return group, nil
}
