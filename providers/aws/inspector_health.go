package aws

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/lbkit/lbkit/expose"
)

const noTargets = "no target is registered"

// health counts the targets behind each listener. One that only redirects, or
// forwards by rules, stands for all target groups of the load balancer.
func (i *inspector) health(ctx context.Context, balancer *string) (ports []expose.PortHealth, err error) {
	groups, err := i.groupHealth(ctx, balancer)
	if err != nil {
		return nil, err
	}
	for pages := elbv2.NewDescribeListenersPaginator(i.v2, &elbv2.DescribeListenersInput{LoadBalancerArn: balancer}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, listener := range page.Listeners {
			port, own := expose.PortHealth{Port: aws.ToInt32(listener.Port)}, groupsOf(listener)
			for _, g := range groups {
				if len(own) == 0 || slices.Contains(own, g.arn) {
					port.Healthy, port.Unhealthy, port.Detail = port.Healthy+g.Healthy, port.Unhealthy+g.Unhealthy, cmp.Or(port.Detail, g.Detail)
				}
			}
			ports = append(ports, port)
		}
	}
	return finish(ports), nil
}

func finish(ports []expose.PortHealth) []expose.PortHealth {
	for n, p := range ports {
		if p.Healthy+p.Unhealthy == 0 {
			ports[n].Detail = noTargets
		}
	}
	slices.SortFunc(ports, func(a, b expose.PortHealth) int { return cmp.Compare(a.Port, b.Port) })
	return ports
}

func groupsOf(listener types.Listener) (arns []string) {
	for _, action := range listener.DefaultActions {
		if action.TargetGroupArn != nil {
			arns = append(arns, *action.TargetGroupArn)
		}
		if action.ForwardConfig != nil {
			for _, group := range action.ForwardConfig.TargetGroups {
				arns = append(arns, aws.ToString(group.TargetGroupArn))
			}
		}
	}
	return arns
}

type groupHealth struct {
	arn string
	expose.PortHealth
}

func (i *inspector) groupHealth(ctx context.Context, balancer *string) (groups []groupHealth, err error) {
	for pages := elbv2.NewDescribeTargetGroupsPaginator(i.v2, &elbv2.DescribeTargetGroupsInput{LoadBalancerArn: balancer}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, group := range page.TargetGroups {
			out, err := i.v2.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: group.TargetGroupArn})
			if hasCode(err, "TargetGroupNotFound") { // The controller has just replaced it.
				continue
			}
			if err != nil {
				return nil, err
			}
			groups = append(groups, groupHealth{aws.ToString(group.TargetGroupArn), count(out.TargetHealthDescriptions)})
		}
	}
	return groups, nil
}

func count(targets []types.TargetHealthDescription) (sum expose.PortHealth) {
	for _, target := range targets {
		switch h := target.TargetHealth; {
		case h == nil, h.State == types.TargetHealthStateEnumDraining:
		case h.State == types.TargetHealthStateEnumHealthy:
			sum.Healthy++
		default:
			sum.Unhealthy++
			sum.Detail = cmp.Or(sum.Detail, aws.ToString(h.Description), string(h.Reason), string(h.State))
		}
	}
	return sum
}

// classicHealth gives every port the same counts, as there is one check for all.
func (i *inspector) classicHealth(ctx context.Context, lb elbtypes.LoadBalancerDescription) (ports []expose.PortHealth, err error) {
	out, err := i.classic.DescribeInstanceHealth(ctx, &elb.DescribeInstanceHealthInput{LoadBalancerName: lb.LoadBalancerName})
	if err != nil {
		return nil, err
	}
	var sum expose.PortHealth
	for _, instance := range out.InstanceStates {
		if aws.ToString(instance.State) == "InService" {
			sum.Healthy++
			continue
		}
		sum.Unhealthy++
		sum.Detail = cmp.Or(sum.Detail, aws.ToString(instance.Description))
	}
	for _, l := range lb.ListenerDescriptions {
		if l.Listener != nil {
			sum.Port = l.Listener.LoadBalancerPort
			ports = append(ports, sum)
		}
	}
	return finish(ports), nil
}
