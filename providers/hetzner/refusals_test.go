package hetzner_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/expose"
)

func TestATooShortTTLIsRefusedBeforeAnyWrite(t *testing.T) {
	s := plainShop(t)
	s.spec.DNS.TTLSeconds = 59
	s.refuses(expose.ErrUnsupported, "60")
	s.spec.DNS.TTLSeconds = 60
	s.ensure()
}

func TestAFullBalancerChangesPortsInTwoSteps(t *testing.T) {
	s := plainShop(t)
	source, err := s.Kube.CoreV1().Services("shop").Get(s.ctx, "web", metav1.GetOptions{})
	s.must(err)
	s.spec.From, s.spec.Selector = "", source.Spec.Selector
	listen := func(size string, numbers ...int32) {
		s.spec.Annotations, s.spec.Ports = map[string]string{prefix + "type": size}, nil
		for _, n := range numbers {
			s.spec.Ports = append(s.spec.Ports, expose.Port{Port: n, Protocol: corev1.ProtocolTCP, TargetPort: intstr.FromInt32(8080)})
		}
	}
	settles := func() {
		t.Helper()
		s.ensure(expose.Allow(expose.Disruptive))
		if lb := s.onlyBalancer(); len(lb.Services) != len(s.spec.Ports) || lb.LoadBalancerType.Name != s.spec.Annotations[prefix+"type"] {
			t.Fatalf("the load balancer is an %s with %d listeners; want %v with %d", lb.LoadBalancerType.Name, len(lb.Services), s.spec.Annotations, len(s.spec.Ports))
		}
	}
	listen("lb11", 1, 2, 3, 4, 5)
	settles()
	listen("lb11", 1, 2, 3, 4, 6)
	s.refuses(expose.ErrUnsupported, "first only remove ports")
	listen("lb21", 1, 2, 3, 4, 6, 7)
	settles()
	listen("lb11", 1, 2)
	s.refuses(expose.ErrUnsupported, "first only remove ports")
	listen("lb21", 1, 2)
	settles()
	listen("lb11", 1, 2)
	settles()
}

func TestAParkedBalancerCannotTurnInternal(t *testing.T) {
	s := plainShop(t)
	s.ensure()
	s.remove()
	s.spec.Scope, s.spec.StaticIP = expose.Internal, nil
	s.refuses(expose.ErrNeedsRecreate, "Release")
	s.remove(expose.ReleaseAddresses())
	s.ensure()
}
