package aws

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/expose"
)

const (
	servicePrefix = "service.beta.kubernetes.io/aws-load-balancer-"
	ingressPrefix = "alb.ingress.kubernetes.io/"
)

// mismatch says how a load balancer differs from what its object asks of the Load
// Balancer Controller. The status shows none of this: it keeps its hostname while
// the controller fails, or obeys an IngressClass.
func mismatch(obj expose.Object, lb types.LoadBalancer) string {
	if obj == nil {
		return ""
	}
	a, prefix := obj.GetAnnotations(), ingressPrefix
	if svc, ok := obj.(*corev1.Service); ok {
		if prefix = servicePrefix; svc.Spec.LoadBalancerClass == nil && a[prefix+"type"] == "nlb" {
			return "" // The cloud controller manager reads none of these.
		}
	}
	// Someone else's Ingress may be meant to yield to its class or group.
	ours := expose.MarkFromTags(obj.GetLabels()) != expose.Mark{}
	switch wanted, has := types.IpAddressType(a[prefix+"ip-address-type"]), lb.IpAddressType; {
	case wanted == "" || has == "" || wanted == has:
	case has == types.IpAddressTypeIpv4:
		return fmt.Sprintf("the load balancer has only IPv4, not the requested %s; if that lasts, see that each of its subnets has an IPv6 range", wanted)
	case wanted == types.IpAddressTypeIpv4 && has == types.IpAddressTypeDualstack && prefix == ingressPrefix:
		// IPv4 is served, and the class may add IPv6 where the Spec names no family.
	case ours:
		return fmt.Sprintf("the load balancer is %s, not the requested %s", has, wanted)
	}
	if wanted := types.LoadBalancerSchemeEnum(a[ingressPrefix+"scheme"]); ours && prefix == ingressPrefix && wanted != "" && wanted != lb.Scheme {
		return fmt.Sprintf("the load balancer is %s, not the requested %s; if that lasts, look at the parameters of its IngressClass", lb.Scheme, wanted)
	}
	return ""
}
