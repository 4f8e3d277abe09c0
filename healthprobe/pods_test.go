package healthprobe_test

import (
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/healthprobe"
)

// revision returns a pod that was created at the given second and is probed at
// path.
func revision(created int64, path string, edits ...func(*corev1.Pod)) *corev1.Pod {
	pod := webPod(corev1.PodSpec{Containers: []corev1.Container{{
		Ports:          []corev1.ContainerPort{{Name: "app", ContainerPort: 8080}},
		ReadinessProbe: httpProbe(path, intstr.FromString("app")),
	}}})
	pod.Name, pod.CreationTimestamp = "web-"+path[1:], metav1.Unix(created, 0)
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

func standIn(pod *corev1.Pod) *corev1.Pod {
	return healthprobe.FromTemplate("shop", &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec})
}

func TestWhichPodsCount(t *testing.T) {
	type pods = []*corev1.Pod
	terminating := func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Unix(9, 0)) }
	phase := func(phase corev1.PodPhase) func(*corev1.Pod) { return func(p *corev1.Pod) { p.Status.Phase = phase } }
	a := revision(1, "/a")
	const onlyA = "exact HTTP :8080/a"
	tests := []struct {
		name string
		pods pods
		want string
	}{
		{"pods that agree", pods{a, revision(2, "/a"), nil}, onlyA},
		{"defaults spelt out agree", pods{a, revision(2, "/a", func(p *corev1.Pod) { p.Spec.Containers[0].ReadinessProbe.PeriodSeconds = 10 })}, onlyA},
		{"the newest of those that differ", pods{a, revision(3, "/b"), revision(2, "/c")}, "exact HTTP :8080/b PodsDisagree"},
		{"a tie goes by name", pods{a, revision(1, "/b")}, "exact HTTP :8080/b PodsDisagree"},
		{"a name with two numbers", pods{a, revision(2, "/a", func(p *corev1.Pod) { p.Spec.Containers[0].Ports[0].ContainerPort = 9090 })}, "exact HTTP :9090/a PodsDisagree"},
		{"a pending pod", pods{a, revision(2, "/b", phase(corev1.PodPending))}, "exact HTTP :8080/b PodsDisagree"},
		{"not one without the port", pods{a, revision(2, "/b", func(p *corev1.Pod) { p.Spec.Containers[0].Ports = nil })}, onlyA},
		{"not a terminating one", pods{a, revision(2, "/b", terminating)}, onlyA},
		{"not finished ones", pods{a, revision(2, "/b", phase(corev1.PodFailed)), revision(3, "/c", phase(corev1.PodSucceeded))}, onlyA},
		{"not another namespace", pods{a, revision(2, "/b", func(p *corev1.Pod) { p.Namespace = "other" })}, onlyA},
		{"not other labels", pods{a, revision(2, "/b", func(p *corev1.Pod) { p.Labels["app"] = "db" })}, onlyA},
		{"a template where no pod is", pods{standIn(a).DeepCopy(), revision(2, "/b", terminating), healthprobe.FromTemplate("shop", nil)}, onlyA},
		{"no template beside a pod", pods{a, standIn(revision(2, "/b"))}, onlyA},
	}
	port := corev1.ServicePort{Port: 80, TargetPort: intstr.FromString("app")}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			for range 2 {
				if r, err := healthprobe.Resolve(webService(port), port, tt.pods); err != nil || summary(r) != tt.want {
					t.Errorf("got %q, %v; want %q", summary(r), err, tt.want)
				}
				slices.Reverse(tt.pods)
			}
		})
	}
}

func TestWithoutPods(t *testing.T) {
	for name, edit := range map[string]func(*corev1.ServiceSpec){
		"another selector":          func(s *corev1.ServiceSpec) { s.Selector["app"] = "db" },
		"an empty value is a value": func(s *corev1.ServiceSpec) { s.Selector["tier"] = "" },
		"no selector":               func(s *corev1.ServiceSpec) { s.Selector = nil },
		"ExternalName":              func(s *corev1.ServiceSpec) { s.Type = corev1.ServiceTypeExternalName },
	} {
		t.Run(name, func(t *testing.T) {
			svc, pods := webService(), []*corev1.Pod{revision(1, "/a")}
			edit(&svc.Spec)
			if r, err := healthprobe.Resolve(svc, corev1.ServicePort{Port: 8080}, pods); err != nil || summary(r) != "fallback TCP :8080 NoPods" {
				t.Errorf("a number gave %q, %v; want a TCP fallback", summary(r), err)
			}
			if _, err := healthprobe.Resolve(svc, corev1.ServicePort{Port: 80, TargetPort: intstr.FromString("app")}, pods); !errors.Is(err, healthprobe.ErrNoPods) {
				t.Errorf("a name gave %v; want ErrNoPods", err)
			}
		})
	}
}

func TestEmptyNamespaceIsDefault(t *testing.T) {
	svc := webService()
	svc.Namespace = ""
	ix := healthprobe.NewIndex([]*corev1.Pod{revision(1, "/a", func(p *corev1.Pod) { p.Namespace = "default" })})
	if r, err := ix.Resolve(svc, corev1.ServicePort{Port: 8080}); err != nil || r.Service != "default/web" || r.Check.Path != "/a" {
		t.Errorf("got %+v, %v; want the pod's check for default/web", r, err)
	}
}
