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

func TestAKeptBalancerKeepsItsScope(t *testing.T) {
	deleteService := func(s *shop) {
		s.must(s.Kube.CoreV1().Services(s.spec.Namespace).Delete(s.ctx, s.spec.Name, metav1.DeleteOptions{}))
		s.must(s.Settle(s.ctx))
	}
	tests := []struct {
		name     string
		static   bool
		from, to expose.Scope
		lose     func(*shop)
	}{
		{"parked", true, expose.Public, expose.Internal, func(s *shop) { s.remove() }},
		{"public, its Service deleted", false, expose.Public, expose.Internal, deleteService},
		{"internal, its Service deleted", false, expose.Internal, expose.Public, deleteService},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s := plainShop(t)
			if s.spec.Scope, s.spec.DNS = tt.from, nil; !tt.static {
				s.spec.StaticIP = nil
			}
			s.ensure()
			tt.lose(s)
			s.spec.Scope, s.spec.StaticIP = tt.to, nil
			s.refuses(expose.ErrNeedsRecreate, "with release")
			s.remove(expose.ReleaseAddresses())
			s.ensure()
		})
	}
}
