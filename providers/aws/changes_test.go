package aws_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/expose"
	awssim "github.com/lbkit/lbkit/internal/sim/cloudsim/aws"
	"github.com/lbkit/lbkit/internal/sim/kubesim"
	"github.com/lbkit/lbkit/internal/sim/simnet"
	"github.com/lbkit/lbkit/internal/sim/testcert"
	"github.com/lbkit/lbkit/providers/aws/awstarget"
)

const albPrefix = "alb.ingress.kubernetes.io/"

func (w *world) plan(s expose.Spec) expose.Plan {
	w.t.Helper()
	plan, err := w.client.Plan(w.ctx, s)
	w.check(err)
	return plan
}

// refuses requires Ensure to fail before any write.
func (w *world) refuses(s expose.Spec, kind error, words ...string) {
	w.t.Helper()
	w.CloudCalls.Reset()
	w.KubeCalls.Reset()
	_, err := w.client.Ensure(w.ctx, s, expose.Allow(expose.ChangesAddress))
	if wantError(w.t, err, kind, words...); w.CloudCalls.Writes()+w.KubeCalls.Writes() > 0 {
		w.t.Errorf("before the refusal it wrote: %v %v", w.CloudCalls.Calls(), w.KubeCalls.Calls())
	}
}

func wantNote(t *testing.T, notes []expose.Note, words string) {
	t.Helper()
	if !slices.ContainsFunc(notes, func(n expose.Note) bool { return strings.Contains(n.Message, words) }) {
		t.Errorf("the notes %v do not mention %q", notes, words)
	}
}

func annotated(s expose.Spec, key, value string) expose.Spec {
	s.Annotations = map[string]string{key: value}
	return s
}

func TestSecondTwinReplacesALiveTargetGroup(t *testing.T) {
	ports := func(tcp, udp []int32) expose.Spec {
		s := spec()
		for protocol, numbers := range map[corev1.Protocol][]int32{corev1.ProtocolTCP: tcp, corev1.ProtocolUDP: udp} {
			for _, n := range numbers {
				s.Ports = append(s.Ports, expose.Port{Port: n, Protocol: protocol, TargetPort: intstr.FromInt32(8080)})
			}
		}
		s.From, s.Selector = "", map[string]string{"app": "web"}
		slices.SortFunc(s.Ports, func(a, b expose.Port) int { return strings.Compare(string(a.Protocol), string(b.Protocol)) })
		return s
	}
	w := start(t, "aws-nlb-ip", 1)
	w.ensure(ports([]int32{53, 80}, []int32{53}))
	if plan := w.plan(ports([]int32{53, 80}, []int32{53, 80})); plan.Impact() != expose.Disruptive {
		t.Errorf("UDP on a live TCP port is planned as\n%s\nwant Disruptive", plan)
	}
	if plan := w.plan(ports([]int32{53, 80, 90}, []int32{53, 90})); plan.Impact() != expose.InPlace {
		t.Errorf("twins on a new number are planned as\n%s\nwant InPlace", plan)
	}
}

func TestDeletionProtectionIsRefusedFirst(t *testing.T) {
	for target, key := range map[string]string{"aws-nlb-ip": prefix + "attributes", "aws-auto-mode": prefix + "attributes", "aws-alb": albPrefix + "load-balancer-attributes"} {
		t.Run(target, func(t *testing.T) {
			w, s := start(t, target, 2), spec("www.example.com")
			w.ensure(annotated(s, key, "deletion_protection.enabled=true"))
			_, err := w.client.Delete(w.ctx, s.Key())
			wantError(t, err, expose.ErrInvalid, "deletion_protection.enabled=false", key)
			w.fetch("http://www.example.com")

			w.ensure(annotated(s, key, "deletion_protection.enabled=false"))
			w.remove(s)
			w.wantLines("")
		})
	}
}

func TestAdoptingWithoutATargetTypeNeedsConsent(t *testing.T) {
	for _, tt := range []struct {
		target, class, kind string
		want                expose.Impact
	}{
		{"aws-nlb-instance", "service.k8s.aws/nlb", "external", expose.Disruptive},
		{"aws-nlb-ip", "service.k8s.aws/nlb", "nlb-ip", expose.InPlace},
		{"aws-auto-mode", "eks.amazonaws.com/nlb", "external", expose.InPlace},
	} {
		w := start(t, tt.target, 1)
		_, err := w.handMade(map[string]string{"scheme": "internet-facing", "type": tt.kind}, func(svc *corev1.Service) { svc.Spec.LoadBalancerClass = &tt.class })
		w.check(err)
		if plan := w.plan(expose.Spec{Namespace: mark.Namespace, Name: mark.Name, Adopt: true, Scope: expose.Public}); plan.Impact() != tt.want {
			t.Errorf("%s plans\n%s\nwant %s", tt.target, plan, tt.want)
		}
	}
}

func TestAutoModeTakesNoOtherControllersService(t *testing.T) {
	w := start(t, "aws-auto-mode", 1)
	_, err := w.handMade(nil, func(svc *corev1.Service) { svc.Spec.LoadBalancerClass = new("service.k8s.aws/nlb") })
	w.check(err)
	w.refuses(expose.Spec{Namespace: mark.Namespace, Name: mark.Name, Adopt: true, Scope: expose.Public}, expose.ErrUnsupported, "From")
}

func TestAutoModeTakesOverFromItsClassOnAnotherTarget(t *testing.T) {
	w := start(t, "aws-auto-mode", 0)
	provider := w.Provider
	provider.Target = awstarget.NLBIP(awstarget.Config{Class: "eks.amazonaws.com/nlb"})
	w.connect(provider)
	before := w.ensure(spec())
	w.connect(w.Provider)
	if after := w.settled(spec()); !after.Ready || after.Endpoint != before.Endpoint || w.service().Annotations[prefix+"type"] != "" {
		t.Errorf("got %v with %v; want the same load balancer, and no type", after, w.service().Annotations)
	}
}

func TestIPv6IsNotReadyWhileTheBalancerLacksIt(t *testing.T) {
	for _, target := range []string{"aws-nlb-ip", "aws-alb"} {
		w, s := start(t, target, 2), spec("example.com")
		w.ensure(s)
		w.Controllers[0].Pause() // It has not even failed yet.
		s.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
		status, err := w.client.Reconcile(w.ctx, s)
		if w.check(err); status.Reason != expose.ReasonMismatch || !strings.Contains(status.Message, "IPv6 range") {
			t.Errorf("%s: %v; want a mismatch that points at the subnets", target, status)
		}
		w.Sim.Configure(awssim.Settings{IPv4Subnets: true})
		if err := w.Settle(w.ctx); err == nil {
			t.Errorf("%s: the controller took subnets without IPv6", target)
		}
		if status, _ = w.client.Reconcile(w.ctx, s); status.Ready {
			t.Errorf("%s: %v; want it not ready", target, status)
		}
		w.wantLines("record example.com. AAAA")
	}
}

func TestLongRSAKeyOnlyWhereItIsServed(t *testing.T) {
	ca := testcert.NewCA()
	long := ca.IssueWith(testcert.Request{Names: []string{"www.example.com"}, RSABits: 4096})
	for _, target := range targets {
		w := start(t, target, 2)
		w.check(w.Load(w.ctx, long.Secret("shop", "long")))
		for _, how := range []expose.TLS{{Secret: "long"}, {Certificate: w.upload("theirs", long).ID}} {
			if s := withTLS(spec("www.example.com"), how); target == "aws-alb" || target == "aws-classic" {
				w.plan(s)
			} else {
				w.refuses(s, expose.ErrUnsupported, "4096", "3072")
			}
		}
	}
}

func TestNotesOnWhatAChangeDoesNotDo(t *testing.T) {
	local, proxy := spec(), spec()
	local.TrafficPolicy, proxy.ProxyProtocol = corev1.ServiceExternalTrafficPolicyLocal, true
	for _, tt := range []struct {
		target   string
		from, to expose.Spec
		want     string
	}{
		{"aws-nlb-ip", annotated(spec(), prefix+"attributes", "zonal_shift.config.enabled=true"), spec(), "zonal_shift.config.enabled=true stays"},
		{"aws-nlb-ip", annotated(spec(), prefix+"target-group-attributes", "preserve_client_ip.enabled=true"), spec(), "preserve_client_ip.enabled=true stays"},
		{"aws-nlb-ip", annotated(spec(), prefix+"cross-zone-load-balancing-enabled", "true"), spec(), "its value true stays"},
		{"aws-nlb-ip", annotated(spec(), prefix+"access-log-enabled", "true"), annotated(spec(), prefix+"access-log-enabled", "false"), "access logs stay on"},
		{"aws-alb", annotated(spec(), albPrefix+"load-balancer-attributes", "idle_timeout.timeout_seconds=9"), spec(), "idle_timeout.timeout_seconds=9 stays"},
		{"aws-nlb-ip", spec(), local, "preserve_client_ip.enabled=true"},
		{"aws-legacy-nlb", spec(), proxy, "v1.34.1"},
	} {
		w := start(t, tt.target, 2)
		if notes := w.ensure(tt.from).Notes; len(notes) > 0 {
			t.Errorf("%s: before the change there are notes: %v", tt.target, notes)
		}
		wantNote(t, w.plan(tt.to).Notes, tt.want)
	}
}

func TestClassicSendsTheFirstVersionOfPROXY(t *testing.T) {
	w, s := start(t, "aws-classic", 1), spec()
	s.ProxyProtocol = true
	w.ensure(s)
	if got := w.Network.Balancers()[0].Listeners[0].Backend.Proxy; got != simnet.ProxyV1 {
		t.Errorf("the header is of version %d; want 1", got)
	}
}

func TestZoneOfAnotherServiceIsRefused(t *testing.T) {
	w := start(t, "aws-nlb-ip", 1)
	w.Sim.AddLinkedZone("example.com", true)
	s := spec("www.example.com")
	s.Scope = expose.Internal
	w.refuses(s, expose.ErrUnsupported, "servicediscovery.amazonaws.com")

	w.ensure(spec("www.example.com"))
	w.ensure(spec(), expose.Allow(expose.Disruptive)) // This looks for the name in both zones.
	w.wantLines("record")
}

// setClass gives the IngressClass alb a controller and, unless nil, parameters.
func (w *world) setClass(controller string, params map[string]any) {
	class := &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: "alb"}, Spec: networkingv1.IngressClassSpec{Controller: controller}}
	if params != nil {
		class.Spec.Parameters = &networkingv1.IngressClassParametersReference{APIGroup: new("elbv2.k8s.aws"), Kind: "IngressClassParams", Name: "ours"}
	}
	w.check(w.Load(w.ctx, class))
	if len(params) > 0 {
		kind := kubesim.Custom("elbv2.k8s.aws/v1beta1", "IngressClassParams", "ingressclassparams")
		kind.ClusterScoped = true
		w.Cluster.Register(kind)
		w.check(w.Load(w.ctx, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "elbv2.k8s.aws/v1beta1", "kind": kind.Kind, "metadata": map[string]any{"name": "ours"}, "spec": params,
		}}))
	}
}

const albController = "ingress.k8s.aws/alb"

func TestIngressClassIsConsultedFirst(t *testing.T) {
	type fields = map[string]any
	for name, tt := range map[string]struct {
		controller string
		params     fields
		kind       error
		words      string
	}{
		"another controller's": {"k8s.io/ingress-nginx", nil, expose.ErrInvalid, "ingress-nginx"},
		"missing parameters":   {albController, fields{}, expose.ErrNotFound, "IngressClassParams ours"},
		"a group":              {albController, fields{"group": fields{"name": "shared"}}, expose.ErrUnsupported, `"shared"`},
		"another scheme":       {albController, fields{"scheme": "internal"}, expose.ErrUnsupported, "scheme"},
		"node ports":           {albController, fields{"targetType": "instance"}, expose.ErrUnsupported, "targetType"},
		"the same scheme":      {albController, fields{"scheme": "internet-facing"}, nil, ""},
		"dual stack":           {albController, fields{"ipAddressType": "dualstack"}, nil, "ipAddressType"},
		"no public IPv4":       {albController, fields{"ipAddressType": "dualstack-without-public-ipv4"}, expose.ErrUnsupported, "ipAddressType"},
		"ranges of its own":    {albController, fields{"inboundCIDRs": []any{"192.0.2.0/24"}}, nil, "192.0.2.0/24"},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, "aws-alb", 2)
			if w.setClass(tt.controller, tt.params); tt.kind != nil {
				w.refuses(spec(), tt.kind, tt.words)
			} else if notes := w.ensure(spec()).Notes; tt.words != "" {
				wantNote(t, notes, tt.words)
			}
		})
	}
	t.Run("missing", func(t *testing.T) {
		w := start(t, "aws-alb", 2)
		w.check(w.Kube.NetworkingV1().IngressClasses().Delete(w.ctx, "alb", metav1.DeleteOptions{}))
		w.refuses(spec(), expose.ErrNotFound, "IngressClass alb")
	})
}

func TestLiveMemberOfAGroupGoesOnButShutsNobodyOut(t *testing.T) {
	w := start(t, "aws-alb", 2)
	w.ensure(spec())
	w.refuses(annotated(spec(), albPrefix+"group.name", "shared"), expose.ErrUnsupported, "group.name")

	w.setClass(albController, map[string]any{"group": map[string]any{"name": "shared"}})
	s := spec("www.example.com")
	wantNote(t, w.ensure(s).Notes, `"shared"`)
	s.SourceRanges = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	w.refuses(s, expose.ErrUnsupported, "whole group")
}

// Only an Ingress has a class that can give its load balancer more than was asked for.
func TestASurplusOfIPv6HoldsUpOnlyAService(t *testing.T) {
	for target, want := range map[string]bool{"aws-nlb-ip": false, "aws-alb": true} {
		w, s := start(t, target, 2), spec()
		s.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
		w.ensure(s)
		w.Controllers[0].Pause()
		s.IPFamilies = nil
		if status, err := w.client.Reconcile(w.ctx, s, expose.Allow(expose.ChangesAddress)); err != nil || status.Ready != want {
			t.Errorf("%s: %v, %v; want ready = %t", target, status, err, want)
		}
	}
}
