package gcetarget_test

import (
	"fmt"
	"log"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/providers/gce/gcetarget"
)

// Render a Service offline. This load balancer checks nodes, so no probe is written.
func ExampleL4() {
	in, err := expose.Resolve(expose.Spec{
		Namespace: "shop", Name: "db", Scope: expose.Internal,
		Selector: map[string]string{"app": "db"}, Ports: []expose.Port{{Port: 5432}},
	}, nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	rendered, err := expose.Render(gcetarget.L4(gcetarget.Config{}), in)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rendered.Service.Annotations["networking.gke.io/load-balancer-type"], rendered.Checks[0].Fidelity)
	// Output: Internal delegated
}
