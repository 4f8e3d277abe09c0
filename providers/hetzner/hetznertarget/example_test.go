package hetznertarget_test

import (
	"fmt"
	"log"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/providers/hetzner/hetznertarget"
)

// Render a Service offline. With no probe to follow, a TCP check is spelled out.
func ExampleNew() {
	in, err := expose.Resolve(expose.Spec{
		Namespace: "shop", Name: "db", Scope: expose.Internal,
		Selector: map[string]string{"app": "db"}, Ports: []expose.Port{{Port: 5432}},
	}, nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	rendered, err := expose.Render(hetznertarget.New(hetznertarget.Config{}), in)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rendered.Service.Annotations["load-balancer.hetzner.cloud/health-check-protocol"], rendered.Checks[0].Fidelity)
	// Output: tcp fallback
}
