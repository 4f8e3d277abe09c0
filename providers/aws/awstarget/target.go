// Package awstarget knows what the Kubernetes controllers of AWS read: their
// limits, annotations and traps. It links no SDK and makes no calls.
//
// There are two controllers and five targets. The AWS Load Balancer Controller
// serves [NLBIP], [NLBInstance] and [ALB]; the cloud controller manager serves
// [LegacyNLB] and [Classic]. Only NLBIP and ALB check pods directly.
package awstarget

import (
	"cmp"
	"slices"

	"github.com/lbkit/lbkit/expose"
)

// AliasKind is the kind of [expose.Alias] that points at a load balancer of AWS.
const AliasKind = "route53"

// Config holds the settings that only AWS has. The zero Config serves every Spec
// without a static IP.
type Config struct {
	// PublicSubnets and InternalSubnets place load balancers of that scope: IDs
	// or Name tags, one for each zone. With none, the controller discovers them.
	//
	// A static IP needs them, and means one address for each subnet, paired by
	// position, except on [LegacyNLB], where the order is EC2's. Add a subnet at
	// the end, so that the others keep their addresses.
	PublicSubnets, InternalSubnets []string
	// Class is the class that the Load Balancer Controller serves, if it is not
	// the usual one: "service.k8s.aws/nlb" for a Service, "alb" for an Ingress.
	Class string
	// TLSPolicy is the security policy of TLS listeners. The default allows
	// TLS 1.2 and later, whereas the controllers' own allows TLS 1.0.
	TLSPolicy string
	// SharedProbe says that the cloud controller manager runs with
	// ClusterServiceLoadBalancerHealthProbeMode=Shared, and so checks kube-proxy
	// in place of the Service.
	SharedProbe bool
}

// NLBIP returns the target "aws-nlb-ip": a Network Load Balancer that sends to
// pods, which must have addresses of the VPC.
func NLBIP(c Config) expose.Target { return newTarget(nlbIP, c) }

// NLBInstance returns the target "aws-nlb-instance": a Network Load Balancer,
// made by the Load Balancer Controller, that sends to node ports.
func NLBInstance(c Config) expose.Target { return newTarget(nlbInstance, c) }

// ALB returns the target "aws-alb": an Application Load Balancer, made from an
// Ingress, that sends HTTP requests to pods.
func ALB(c Config) expose.Target { return newTarget(alb, c) }

// LegacyNLB returns the target "aws-legacy-nlb": a Network Load Balancer made by
// the cloud controller manager.
func LegacyNLB(c Config) expose.Target { return newTarget(legacyNLB, c) }

// Classic returns the target "aws-classic": a Classic Load Balancer.
func Classic(c Config) expose.Target { return newTarget(classic, c) }

// A mode is a controller in one of its modes, under the target's name.
type mode string

const (
	nlbIP       mode = "aws-nlb-ip"
	nlbInstance mode = "aws-nlb-instance"
	alb         mode = "aws-alb"
	legacyNLB   mode = "aws-legacy-nlb"
	classic     mode = "aws-classic"
)

// legacy reports whether the cloud controller manager serves the mode.
func (m mode) legacy() bool { return m == legacyNLB || m == classic }

// toNodes reports whether traffic and checks go to node ports.
func (m mode) toNodes() bool { return m != nlbIP && m != alb }

// targetType is the mode's name for where traffic goes.
func (m mode) targetType() string {
	if m.toNodes() {
		return "instance"
	}
	return "ip"
}

const (
	nlbClass      = "service.k8s.aws/nlb"
	autoModeClass = "eks.amazonaws.com/nlb"
	albClass      = "alb"
)

type target struct {
	mode   mode
	config Config
}

func newTarget(m mode, c Config) target {
	c.PublicSubnets, c.InternalSubnets = slices.Clone(c.PublicSubnets), slices.Clone(c.InternalSubnets)
	return target{m, c}
}

func (t target) Traits() expose.Traits {
	traits := expose.Traits{Name: string(t.mode), Front: expose.KindService, HostnameOnly: true, AliasKind: AliasKind}
	if t.mode == alb {
		traits.Front = expose.KindIngress
	}
	if !t.mode.legacy() {
		traits.Synced = []string{"SuccessfullyReconciled"}
	}
	return traits
}

func (t target) Wanted(obj expose.Object) expose.Wanted {
	if t.mode == alb || t.mode == classic {
		return expose.Wanted{}
	}
	k, a := t.mode.keys(), obj.GetAnnotations()
	wanted := expose.Wanted{Addrs: k.privateIPs.Or(a, nil), Opaque: k.eips.In(a)}
	if !t.mode.legacy() {
		wanted.Addrs = append(wanted.Addrs, k.ipv6s.Or(a, nil)...)
	}
	return wanted
}

// class is the class that the target's objects bear, or "" for none.
func (t target) class() string {
	switch {
	case t.mode.legacy():
		return ""
	case t.mode == alb:
		return cmp.Or(t.config.Class, albClass)
	}
	return cmp.Or(t.config.Class, nlbClass)
}

// subnets returns the subnets for a scope, and the field that holds them.
func (t target) subnets(scope expose.Scope) (subnets []string, field string) {
	if scope == expose.Internal {
		return t.config.InternalSubnets, "InternalSubnets"
	}
	return t.config.PublicSubnets, "PublicSubnets"
}

func (t target) tlsPolicy() string {
	if t.mode == classic {
		return cmp.Or(t.config.TLSPolicy, "ELBSecurityPolicy-TLS-1-2-2017-01")
	}
	return cmp.Or(t.config.TLSPolicy, "ELBSecurityPolicy-TLS13-1-2-2021-06")
}
