package healthprobe_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lbkit/lbkit/healthprobe"
)

func decode[T any](t testing.TB, text string) T {
	t.Helper()
	var v T
	if err := yaml.UnmarshalStrict([]byte(text), &v); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

func webService(ports ...corev1.ServicePort) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "web"}, Ports: ports},
	}
}

func webPod(spec corev1.PodSpec) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-0", Labels: map[string]string{"app": "web"}},
		Spec:       spec,
	}
}

// summary is a result's fidelity, request and note codes on one line.
func summary(r healthprobe.Result) string {
	words := []string{string(r.Fidelity)}
	if c := r.Check; c != (healthprobe.Check{}) {
		words = append(words, fmt.Sprintf("%s :%d%s", c.Protocol, c.Port, c.Path), c.Host, c.Service)
	}
	for _, n := range r.Notes {
		words = append(words, string(n.Code))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// timings is a check's interval, timeout, healthy and unhealthy threshold.
type timings [4]int32

func timingsOf(c healthprobe.Check) timings {
	return timings{c.IntervalSeconds, c.TimeoutSeconds, c.HealthyThreshold, c.UnhealthyThreshold}
}

func (n timings) on(c healthprobe.Check) healthprobe.Check {
	c.IntervalSeconds, c.TimeoutSeconds, c.HealthyThreshold, c.UnhealthyThreshold = n[0], n[1], n[2], n[3]
	return c
}
