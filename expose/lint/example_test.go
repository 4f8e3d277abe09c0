package lint_test

import (
	"fmt"
	"log"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/lint"
	"github.com/lbkit/lbkit/providers/hetzner/hetznertarget"
)

func ExampleRun() {
	manifest := `apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    load-balancer.hetzner.cloud/location: fsn1
    load-balancer.hetzner.cloud/health-check-interval: "15"
spec:
  type: LoadBalancer
  ports: [{port: 80}]
`
	target := hetznertarget.New(hetznertarget.Config{})
	findings, err := lint.Run(target, []lint.Input{{Name: "web.yaml", Data: []byte(manifest)}}, lint.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range findings {
		fmt.Printf("%s:%d: %s\n%s\n", f.File, f.Line, f.Code, f.Fix)
	}
	// Output:
	// web.yaml:7: InvalidAnnotation
	// metadata:
	//   annotations:
	//     load-balancer.hetzner.cloud/health-check-interval: 15s
}

// passthrough is a target whose load balancers forward bytes untouched.
type passthrough struct{ expose.Target }

func (passthrough) Lint(obj *lint.Object) (report lint.Report) {
	if obj.Service == nil || obj.Service.Spec.Type != "LoadBalancer" {
		return report
	}
	if obj.Service.Spec.LoadBalancerIP != "" {
		report.Findings = append(report.Findings, obj.Field("spec.loadBalancerIP").Warning(lint.IgnoredField,
			"the controller does not read spec.loadBalancerIP", lint.Fix{Advice: "Remove it."}))
	}
	for _, port := range obj.Service.Spec.Ports {
		report.Listeners = append(report.Listeners, lint.Listener{Port: port.Port})
	}
	return report
}

func ExampleRules() {
	manifest := `apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: LoadBalancer
  loadBalancerIP: 203.0.113.7
  ports:
  - {name: http, port: 80, targetPort: 3000}
  - {name: https, port: 443, targetPort: 3000}
`
	findings, err := lint.Run(passthrough{}, []lint.Input{{Name: "web.yaml", Data: []byte(manifest)}}, lint.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range findings {
		fmt.Println(f)
	}
	// Output:
	// web.yaml:6: warning: IgnoredField: Service default/web: the controller does not read spec.loadBalancerIP
	//     # Remove it.
	// web.yaml:9: error: TLSNotTerminated: Service default/web: nothing ends TLS on port 443: the load balancer passes it to container port 3000, which also serves the plain port 80
	//     # End TLS at the load balancer or at an ingress controller, or serve it from the pods.
}
