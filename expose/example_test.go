package expose_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/exposetest"
)

// sandbox stands in for a cluster with the Service shop/api, and for a cloud.
func sandbox() (*exposetest.Sandbox, *expose.Client) {
	box := must(exposetest.New(exposetest.Options{}))
	if err := box.RunApp(context.Background(), exposetest.App{Namespace: "shop", Name: "api", ReadinessPath: "/ready"}); err != nil {
		log.Fatal(err)
	}
	return box, must(expose.New(box.Config(), box.Provider(), expose.Options{Owner: "prod-eu"}))
}

func ExampleClient_Ensure() {
	box, client := sandbox()
	defer box.Close()

	status, err := client.Ensure(context.Background(), expose.Spec{
		Namespace: "shop", Name: "api-public", From: "api", Scope: expose.Public,
		StaticIP: &expose.StaticIP{Reserve: "shop-api"},
		DNS:      &expose.DNS{Names: []string{"api.example.com"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(status.Endpoint, status.Checks[0].Check)
	// Output: api.example.com HTTP :8080/ready
}

func ExampleClient_Plan() {
	box, client := sandbox()
	defer box.Close()
	ctx := context.Background()
	spec := expose.Spec{Namespace: "shop", Name: "api-public", From: "api", Scope: expose.Public}
	must(client.Ensure(ctx, spec))

	spec.TrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	fmt.Println(must(client.Plan(ctx, spec)))
	_, err := client.Ensure(ctx, spec)
	fmt.Println(errors.Is(err, expose.ErrNeedsConsent))
	_, err = client.Ensure(ctx, spec, expose.Allow(expose.Disruptive))
	fmt.Println(err)
	// Output:
	// ~ Service shop/api-public [Disruptive]
	//     ~ spec.externalTrafficPolicy: Cluster -> Local [Disruptive]
	// true
	// <nil>
}

func ExampleClient_Reconcile() {
	box, client := sandbox()
	defer box.Close()

	status := must(client.Reconcile(context.Background(), expose.Spec{Namespace: "shop", Name: "api-public", From: "api", Scope: expose.Public}))
	fmt.Println(status.State, status.Condition().Reason, status.RequeueAfter)
	// Output: pending NoAddress 5s
}

// A Service that Helm installs takes the steps one by one.
func ExampleClient_Prepare() {
	box, client := sandbox()
	defer box.Close()
	ctx := context.Background()
	spec := expose.Spec{
		Namespace: "shop", Name: "from-chart", From: "api", Scope: expose.Public,
		StaticIP: &expose.StaticIP{Reserve: "shop-api"},
		DNS:      &expose.DNS{Names: []string{"api.example.com"}},
	}

	prepared := must(client.Prepare(ctx, spec))
	rendered := must(client.Render(ctx, spec, prepared))
	// Here the annotations would go into the chart's values.
	must(box.Kube().CoreV1().Services("shop").Create(ctx, rendered.Service, metav1.CreateOptions{}))
	must(client.Wait(ctx, spec.Ref(), expose.Expect(prepared.Addrs()...)))
	fmt.Println(must(client.Publish(ctx, spec)))
	// Output: assigned: api.example.com
}

// Waiting needs no provider, and the Service need not exist yet.
func ExampleClient_Wait() {
	box, installer := sandbox()
	defer box.Close()
	ctx := context.Background()
	must(installer.Reconcile(ctx, expose.Spec{Namespace: "shop", Name: "from-chart", From: "api", Scope: expose.Public}))

	client := must(expose.NewForClients(box.Kube(), must(dynamic.NewForConfig(box.Config())), expose.Provider{}, expose.Options{}))
	status := must(client.Wait(ctx, expose.Ref{Namespace: "shop", Name: "from-chart"}))
	fmt.Println(status.State, status.Endpoint.RecordType())
	// Output: assigned A
}

func ExampleClient_ReconcileDelete() {
	box, client := sandbox()
	defer box.Close()
	ctx := context.Background()
	spec := expose.Spec{Namespace: "shop", Name: "api-public", From: "api", Scope: expose.Public}
	must(client.Ensure(ctx, spec))

	for !must(client.ReconcileDelete(ctx, spec.Key())).Done {
		_ = box.Settle(ctx) // An operator would return Removal.RequeueAfter here.
	}
	fmt.Println(must(client.Status(ctx, spec.Ref())).Reason)
	// Output: Absent
}

func ExampleClient_Delete() {
	box, client := sandbox()
	defer box.Close()
	ctx := context.Background()
	must(client.Ensure(ctx, expose.Spec{
		Namespace: "shop", Name: "api-public", From: "api", Scope: expose.Public, StaticIP: &expose.StaticIP{Reserve: "shop-api"},
	}))

	key := types.NamespacedName{Namespace: "shop", Name: "api-public"}
	must(client.Delete(ctx, key))
	for _, orphan := range must(client.Orphans(ctx)) {
		fmt.Println("kept:", orphan.Kind, orphan.Name)
	}
	must(client.Delete(ctx, key, expose.ReleaseAddresses()))
	fmt.Println("left:", len(must(client.Orphans(ctx))))
	// Output:
	// kept: address shop-api
	// left: 0
}

// An address that was reserved for an installation that never came.
func ExampleClient_Orphans() {
	box, client := sandbox()
	defer box.Close()
	ctx := context.Background()
	must(client.Prepare(ctx, expose.Spec{Namespace: "shop", Name: "abandoned", Scope: expose.Public, StaticIP: &expose.StaticIP{Reserve: "spare"}}))

	for _, orphan := range must(client.Orphans(ctx)) {
		fmt.Println(orphan.Kind, orphan.Name, "of", orphan.Mark.Name)
	}
	// Output: address spare of abandoned
}

func ExampleRender() {
	box, _ := sandbox()
	defer box.Close()

	in := must(expose.Resolve(expose.Spec{
		Namespace: "shop", Name: "db", Scope: expose.Internal,
		Selector: map[string]string{"app": "db"}, Ports: []expose.Port{{Port: 5432}},
	}, nil, nil))
	rendered := must(expose.Render(box.Provider().Target, in))
	fmt.Println(rendered.Service.Spec.Type, rendered.Checks[0].Fidelity, rendered.Checks[0].Check)
	// Output: LoadBalancer fallback TCP :5432
}

func ExampleObserve() {
	svc := &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, LoadBalancerIP: "203.0.113.9"}}
	svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "203.0.113.7"}}
	status := expose.Observe(expose.Observation{Object: svc})
	fmt.Println(status.State, status.Reason)
	// Output: stale WrongAddress
}
