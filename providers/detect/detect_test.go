package detect_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/lbkit/lbkit/internal/sim/kubesim"
	"github.com/lbkit/lbkit/internal/sim/sandbox"
	"github.com/lbkit/lbkit/internal/sim/sandbox/public"
	"github.com/lbkit/lbkit/providers/detect"
)

type cluster struct {
	nodes     []string // provider IDs
	labels    map[string]string
	images    []string
	others    []runtime.Object
	groups    []string
	forbidden []string
	// hidesGroups forbids discovery, which is open to all unless its role is removed.
	hidesGroups bool
}

func (c cluster) start(t *testing.T) (*sandbox.Box, kubernetes.Interface) {
	t.Helper()
	var custom []kubesim.Resource
	for _, gv := range c.groups {
		custom = append(custom, kubesim.Custom(gv, "Thing", "things"))
	}
	box, err := sandbox.New(sandbox.Options{}, custom...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(box.Close)
	objects := slices.Clone(c.others)
	for i, id := range c.nodes {
		node := public.Node(id, c.labels)
		node.Name = fmt.Sprint("node-", i)
		objects = append(objects, node)
	}
	for i, image := range c.images {
		objects = append(objects, public.Controller(fmt.Sprint("release-", i), image))
	}
	if err := box.Load(t.Context(), objects...); err != nil {
		t.Fatal(err)
	}
	for _, resource := range c.forbidden {
		box.Cluster.Forbid("list", resource)
	}
	config := rest.CopyConfig(box.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if c.hidesGroups && r.URL.Path == "/apis" {
				return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody}, nil
			}
			return next.RoundTrip(r)
		})
	})
	return box, kubernetes.NewForConfigOrDie(config)
}

func TestCluster(t *testing.T) {
	const (
		lbc     = "mirror.example/eks/aws-load-balancer-controller:v3"
		metalLB = "mirror.example/metallb/controller:v0.15"
	)
	list := func(words ...string) []string { return words }
	aws, hcloud := list("aws:///eu-west-1a/i-1"), list("hcloud://7", "hrobot://8")
	cni := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "aws-node"}}
	cni.Spec.Template = public.Controller("aws-node", "mirror.example/amazon-k8s-cni:v1").Spec.Template
	stopped := public.Controller("stopped", lbc)
	stopped.Spec.Replicas = new(int32(0))
	noBalancers := public.Controller("hccm", "hetznercloud/hcloud-cloud-controller-manager")
	noBalancers.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "HCLOUD_LOAD_BALANCERS_ENABLED", Value: "false"}}
	class := &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: "alb"}, Spec: networkingv1.IngressClassSpec{Controller: "ingress.k8s.aws/alb"}}

	tests := []struct {
		name    string
		cluster cluster
		// want is the target, or else undecided is in the error.
		want, undecided string
		wrong, possible []string
	}{
		{name: "EKS with the controller", cluster: cluster{nodes: aws, images: list(lbc), others: []runtime.Object{cni}},
			want: "aws-nlb-ip", wrong: list("azure", "gce-l4", "hetzner"), possible: list("aws-alb", "aws-classic", "generic", "yours")},
		{name: "an overlay network", cluster: cluster{nodes: aws, images: list(lbc)}, want: "aws-nlb-instance", possible: list("aws-nlb-ip")},
		{name: "EKS without the controller", cluster: cluster{nodes: aws}, want: "aws-legacy-nlb", wrong: list("aws-nlb-ip", "aws-alb")},
		{name: "a controller that was stopped", cluster: cluster{nodes: aws, others: []runtime.Object{stopped, class}, groups: list("elbv2.k8s.aws/v1beta1")},
			want: "aws-legacy-nlb", possible: list("aws-nlb-ip")},
		{name: "workloads are forbidden, and a class tells", cluster: cluster{nodes: aws, others: []runtime.Object{class}, forbidden: list("deployments")}, want: "aws-nlb-instance"},
		{name: "workloads are forbidden, and an API tells", cluster: cluster{nodes: list(""), groups: list("metallb.io/v1beta1"), forbidden: list("deployments")}, want: "generic"},
		{name: "workloads are forbidden, and no API tells", cluster: cluster{nodes: aws, forbidden: list("deployments")}, want: "aws-legacy-nlb", wrong: list("aws-nlb-ip")},
		{name: "API groups are forbidden, and no workload tells", cluster: cluster{nodes: aws, hidesGroups: true}, want: "aws-legacy-nlb", wrong: list("aws-nlb-ip")},
		{name: "workloads and API groups are forbidden", cluster: cluster{nodes: aws, forbidden: list("deployments"), hidesGroups: true},
			undecided: "aws-nlb-instance or aws-legacy-nlb", possible: list("aws-nlb-ip", "aws-alb"), wrong: list("azure")},
		{name: "Auto Mode with no node yet", cluster: cluster{groups: list("eks.amazonaws.com/v1")}, want: "aws-auto-mode"},
		{name: "an EKS add-on that is not Auto Mode", cluster: cluster{nodes: aws, groups: list("eks.amazonaws.com/v1alpha1")}, want: "aws-legacy-nlb"},
		{name: "Auto Mode beside the controller", cluster: cluster{nodes: aws, labels: map[string]string{"eks.amazonaws.com/compute-type": "auto"}, images: list(lbc)},
			undecided: "aws-auto-mode or aws-nlb-instance", wrong: list("azure")},
		{name: "AKS with a virtual node", cluster: cluster{nodes: list("", "azure:///subscriptions/s/vm")}, want: "azure", wrong: list("aws-nlb-ip", "gce-ingress")},
		{name: "GKE", cluster: cluster{nodes: list("gce://p/z/n")}, want: "gce-l4", wrong: list("hetzner"), possible: list("gce-gateway")},
		{name: "Hetzner", cluster: cluster{nodes: hcloud}, want: "hetzner", wrong: list("azure")},
		{name: "MetalLB beside a cloud", cluster: cluster{nodes: hcloud, images: list(metalLB)}, undecided: "hetzner or generic", possible: list("hetzner")},
		{name: "MetalLB in place of a cloud", cluster: cluster{nodes: hcloud, images: list(metalLB), others: []runtime.Object{noBalancers}}, want: "generic", wrong: list("hetzner")},
		{name: "k3s", cluster: cluster{nodes: list("k3s://a")}, want: "generic", wrong: list("hetzner", "aws-classic")},
		{name: "another cloud", cluster: cluster{nodes: list("digitalocean://1")}, want: "generic", wrong: list("azure")},
		{name: "two clouds", cluster: cluster{nodes: list("azure:///vm", "gce://p/z/n")}, undecided: "azure or gce-l4", possible: list("azure", "gce-l4")},
		{name: "bare metal with no controller", cluster: cluster{nodes: list("")}, undecided: "no node has a provider ID", possible: list("azure")},
		{name: "nodes are forbidden", cluster: cluster{nodes: hcloud, images: list(metalLB), forbidden: list("nodes", "deployments", "ingressclasses")},
			undecided: "listing nodes is forbidden", possible: list("hetzner", "azure")},
		{name: "nodes are forbidden, and MetalLB may not be alone", cluster: cluster{nodes: hcloud, images: list(metalLB), forbidden: list("nodes")},
			undecided: "listing nodes is forbidden", possible: list("hetzner")},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			box, kube := tt.cluster.start(t)
			found, err := detect.Cluster(t.Context(), kube)
			if err != nil || box.KubeCalls.Writes() > 0 {
				t.Fatalf("Cluster: %v, after %d writes", err, box.KubeCalls.Writes())
			}
			got, err := found.Target()
			if got != tt.want || (tt.want == "") != errors.Is(err, detect.ErrUndecided) || !strings.Contains(fmt.Sprint(err), tt.undecided) {
				t.Errorf("Target() = %q, %v; want %q, or an error with %q", got, err, tt.want, tt.undecided)
			}
			for _, target := range tt.wrong {
				if err := found.Check(target); !errors.Is(err, detect.ErrWrongTarget) || !strings.Contains(err.Error(), "use "+found.Targets[0]) {
					t.Errorf("Check(%s) = %v; want ErrWrongTarget and the right one", target, err)
				}
			}
			for _, target := range append(tt.possible, found.Targets...) {
				if err := found.Check(target); err != nil {
					t.Errorf("Check(%s) = %v; want nil", target, err)
				}
			}
		})
	}
}

func TestAnUnreachableClusterIsAnError(t *testing.T) {
	box, kube := cluster{}.start(t)
	box.Close()
	if _, err := detect.Cluster(t.Context(), kube); err == nil || apierrors.IsForbidden(err) {
		t.Errorf("Cluster = %v; want the failure to connect", err)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestEachRequestEndsWithTheContext(t *testing.T) {
	box, _ := cluster{}.start(t)
	for _, path := range []string{"/nodes", "/deployments", "/ingressclasses", "/apis"} {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		config := rest.CopyConfig(box.Config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				if strings.HasSuffix(r.URL.Path, path) {
					cancel()
				}
				if err := r.Context().Err(); err != nil {
					return nil, err
				}
				return next.RoundTrip(r)
			})
		})
		if _, err := detect.Cluster(ctx, kubernetes.NewForConfigOrDie(config)); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled during %s: %v; want %q", path, err, context.Canceled)
		}
	}
}
