package healthprobe_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/healthprobe"
)

// shop returns a Service and its pods, in which each calls the port something
// else.
func shop() (*corev1.Service, []*corev1.Pod) {
	labels := map[string]string{"app": "web"}
	svc := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec: corev1.ServiceSpec{
			Selector: labels,
			Ports:    []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("app")}},
		},
	}
	pod := healthprobe.FromTemplate("shop", &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:  "app",
			Ports: []corev1.ContainerPort{{Name: "app", ContainerPort: 8080}},
			ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{
				HTTPGet: &corev1.HTTPGetAction{Path: "/ready", Port: intstr.FromInt32(8080)},
			}},
		}}},
	})
	return svc, []*corev1.Pod{pod}
}

func ExampleResolve() {
	svc, pods := shop()
	result, err := healthprobe.Resolve(svc, svc.Spec.Ports[0], pods)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Fidelity, result.Check, "every", result.Check.IntervalSeconds, "s")
	// Output: exact HTTP :8080/ready every 10 s
}

func ExampleIndex_ResolveBackend() {
	svc, pods := shop()
	index := healthprobe.NewIndex(pods) // once, for any number of Services
	backend := networkingv1.IngressServiceBackend{Name: "web", Port: networkingv1.ServiceBackendPort{Name: "http"}}
	result, err := index.ResolveBackend(svc, backend)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Service, result.Port, result.Check)
	// Output: shop/web 80 HTTP :8080/ready
}

func ExampleFit() {
	svc, pods := shop()
	result, err := healthprobe.Resolve(svc, svc.Spec.Ports[0], pods)
	if err != nil {
		log.Fatal(err)
	}
	limits := healthprobe.Limits{
		Protocols:          []healthprobe.Protocol{healthprobe.HTTP, healthprobe.TCP},
		StatusCodes:        healthprobe.Range{Min: 200, Max: 200},
		Interval:           healthprobe.Range{Min: 5, Max: 300},
		Timeout:            healthprobe.Range{Min: 2, Max: 60},
		HealthyThreshold:   healthprobe.Range{Min: 1, Max: 10},
		UnhealthyThreshold: healthprobe.Range{Min: 1, Max: 10},
	}
	for _, fitted := range healthprobe.Fit(limits, result) {
		fmt.Println(fitted.Fidelity, fitted.Check)
		for _, note := range fitted.Notes {
			fmt.Printf("%s: %s\n", note.Code, note.Message)
		}
	}
	// Output:
	// adjusted HTTP :8080/ready
	// CodesNarrowed: the load balancer accepts status 200, not all of 200-399; make sure that the pod answers so
	// Clamped: the timeout is 2 s instead of 1 s, to fit the load balancer
}

// A pod that answers 204 is ready to the kubelet, and down to a load balancer
// that accepts only 200.
func ExampleRun() {
	pod := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNoContent)
	}))
	defer pod.Close()
	ctx, dial, address := context.Background(), new(net.Dialer).DialContext, pod.Listener.Addr().String()

	check := healthprobe.Check{Protocol: healthprobe.HTTP, Path: "/ready", TimeoutSeconds: 30}
	fmt.Println(healthprobe.Run(ctx, dial, address, check))

	check.StatusCodes = healthprobe.Range{Min: 200, Max: 200}
	fmt.Println(errors.Is(healthprobe.Run(ctx, dial, address, check), healthprobe.ErrUnhealthy))
	// Output:
	// <nil>
	// true
}
