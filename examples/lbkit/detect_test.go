package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/sim/sandbox"
	"github.com/lbkit/lbkit/internal/sim/sandbox/awsbox"
	"github.com/lbkit/lbkit/internal/sim/sandbox/azurebox"
	"github.com/lbkit/lbkit/internal/sim/sandbox/gcebox"
	"github.com/lbkit/lbkit/internal/sim/sandbox/public"
)

func TestTheTargetIsDetected(t *testing.T) {
	t.Parallel()
	w, box := started(t, "azure", azurebox.New, sandbox.Options{})
	const plan = "plan --service api --owner prod"
	w.check(t, step{args: plan, exit: exitUsage, says: says("cannot tell", "pass --target")})

	if err := box.Load(t.Context(), public.Node("azure:///vm", nil)); err != nil {
		t.Fatal(err)
	}
	w.providers["gce"] = expose.Provider{Target: (&gceCloud{}).targets()[0]}
	w.check(t,
		step{args: plan + " --internal --target gce-l4", exit: exitFailed, says: says("gce-l4 is not this cluster's", "use azure", "--check-target=false")},
		step{args: plan + " --internal --target gce-l4 --check-target=false", says: says("+ Service")},
		step{args: plan + " --hetzner-type lb21", exit: exitUsage, says: says("--hetzner-type needs a --target on hetzner")},
		step{args: "apply --service api --owner prod --azure-subnet edge", want: `{ready: true}`, says: says("target: azure")},
		step{args: "status api-public --inspect", want: `{state: assigned}`},
		step{args: "diagnose api-public --azure-subnet edge", says: says("target: azure")},
		step{args: "diagnose api-public --hetzner-type lb21", exit: exitUsage, says: says("--hetzner-type needs a --target on hetzner")},
		step{args: "orphans --owner prod", want: `[]`},
		step{args: "delete api-public --owner prod", want: `{done: true, changes: [{kind: Service}]}`},
	)
}

// A signal ends the same context as --timeout does.
func TestAnInterruptedDetectionEndsTheCommand(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/nodes") {
			<-r.Context().Done()
			return
		}
		t.Errorf("it went on to %s %s", r.Method, r.URL.Path)
		http.NotFound(w, r)
	}))
	defer server.Close()
	kubeconfig := tempFile(t, "kubeconfig", "{clusters: [{name: a, cluster: {server: '"+server.URL+"'}}], contexts: [{name: a, context: {cluster: a}}], current-context: a}")
	w := world{
		flags:     []string{"--kubeconfig", kubeconfig, "--timeout", "50ms"},
		providers: map[string]expose.Provider{"azure": {Target: (&azureCloud{}).targets()[0]}},
	}
	for _, args := range []string{"apply --service api --owner prod --target azure", "diagnose", "move --from old.yaml --to new.yaml --owner prod --target azure"} {
		w.check(t, step{args: args, exit: exitFailed, says: says("lbkit: detect the cluster's target: context deadline exceeded")})
	}
}

// The usual target would not find the global address, and leave it behind.
func TestDeleteDoesNotGuessAnotherFront(t *testing.T) {
	t.Parallel()
	w, box := started(t, "gce-ingress", gcebox.New, sandbox.Options{})
	w.providers["gce"] = box.Provider
	if err := box.Load(t.Context(), public.Node("gce://p/z/n", nil)); err != nil {
		t.Fatal(err)
	}
	w.check(t, step{args: "apply --service api --owner prod --target gce-ingress", want: `{ready: true}`})
	w.providers["gce"] = expose.Provider{Target: (&gceCloud{}).targets()[0]}
	w.check(t, step{args: "delete api-public --owner prod", exit: exitUsage, says: says("--target")})
}

func TestGeneric(t *testing.T) {
	const render = "render --target generic"
	runScenarios(t, []scenario{{"render", plainApp(), []step{
		{args: render, want: `{items: [{spec: {type: LoadBalancer}}]}`},
		{args: render + " --internal", exit: exitFailed, says: says("internal load balancer")},
		{args: render + " --internal --generic-internal lb/net=a,b=c", want: `{items: [{metadata: {annotations: {lb/net: "a,b=c"}}}]}`},
		{args: render + " --generic-internal lb/net", exit: exitUsage, says: says("key=value")},
		{args: "lint --target generic", want: `[]`},
	}}})
}

// The controller may be about to be installed, or run where this cluster cannot show it.
func TestATargetOfTheRightCloudGetsOnlyAWarning(t *testing.T) {
	t.Parallel()
	w, box := started(t, "aws-nlb-ip", awsbox.New, sandbox.Options{})
	if err := box.Load(t.Context(), public.Node("aws:///us-east-1a/i-1", nil)); err != nil {
		t.Fatal(err)
	}
	w.providers["aws"] = box.Provider
	w.check(t, step{args: "plan --service api --owner prod --target aws-nlb-ip", says: says("warning: ", "not installed", "+ Service")})
}

func TestABadKubeconfigIsWrongUsage(t *testing.T) {
	t.Parallel()
	kubeconfig := tempFile(t, "kubeconfig", "{clusters: [{name: a, cluster: {server: 'https://127.0.0.1:1', certificate-authority-data: bm8=}}], contexts: [{name: a, context: {cluster: a}}], current-context: a}")
	w := world{flags: []string{"--kubeconfig", kubeconfig}, providers: map[string]expose.Provider{"azure": {Target: (&azureCloud{}).targets()[0]}}}
	w.check(t, step{args: "plan --service api --owner prod --target azure", exit: exitUsage, says: says("certificates")})
}
