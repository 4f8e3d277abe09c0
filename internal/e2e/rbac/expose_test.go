package rbac_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/e2e/testbed"
	"github.com/lbkit/lbkit/internal/sim/cloudsim"
	"github.com/lbkit/lbkit/internal/sim/sandbox"
	"github.com/lbkit/lbkit/internal/sim/sandbox/gcebox"
	"github.com/lbkit/lbkit/internal/sim/testcert"
)

// scenario is a kind of Spec, with the roles that the page gives for it.
type scenario struct {
	name, target string
	// front is the resource that is waited for.
	front string
	tls   *expose.TLS
	roles []string
	// tests are the resources whose verbs are taken away here.
	tests []string
}

func scenarios() []scenario {
	routed := func(at expose.Termination) *expose.TLS {
		return &expose.TLS{At: at, Secret: "tls", Issuer: &expose.Issuer{Name: "acme"}, Route: &expose.Route{Class: "edge", Service: "web", Port: 80}}
	}
	return []scenario{
		{"Service", "gce-l4", "services", nil, nil, []string{"services", "events", "pods", "deployments", "statefulsets", "daemonsets"}},
		{"TLS at an Ingress", "gce-l4", "services", routed(expose.AtIngress), []string{"secrets", "ingress", "cert-manager"}, []string{"certificates"}},
		{"TLS at a Gateway", "gce-l4", "services", routed(expose.AtGateway), []string{"secrets", "gateway", "cert-manager"}, nil},
		{
			"Ingress", "gce-ingress", "ingresses", &expose.TLS{At: expose.AtLoadBalancer, Managed: true},
			[]string{"ingress", "gke"}, []string{"ingresses", "backendconfigs", "managedcertificates"},
		},
		{
			"Gateway", "gce-gateway", "gateways", &expose.TLS{At: expose.AtLoadBalancer, Secret: "tls"},
			[]string{"secrets", "gateway", "gke"}, []string{"secrets", "gateways", "httproutes", "healthcheckpolicies"},
		},
	}
}

func customResources() []*apiextensionsv1.CustomResourceDefinition {
	return testbed.Schemaless(map[string]string{
		"gateways.gateway.networking.k8s.io": "Gateway", "httproutes.gateway.networking.k8s.io": "HTTPRoute",
		"certificates.cert-manager.io": "Certificate", "backendconfigs.cloud.google.com": "BackendConfig",
		"managedcertificates.networking.gke.io": "ManagedCertificate", "healthcheckpolicies.networking.gke.io": "HealthCheckPolicy",
	})
}

func TestEveryDocumentedResourceIsTested(t *testing.T) {
	for role, grants := range documented(t) {
		for _, g := range grants {
			if role != parentsRole && !slices.ContainsFunc(scenarios(), func(s scenario) bool { return slices.Contains(s.tests, g.resource) }) {
				t.Errorf("no scenario takes %s of %s away", g, role)
			}
		}
	}
}

func TestExposing(t *testing.T) {
	cluster, roles := testbed.Start(t, testbed.Options{CRDs: customResources()}), documented(t)
	for _, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) {
			box, err := gcebox.New(s.target, sandbox.Options{Config: cluster.Config})
			must(t, err)
			defer box.Close()
			grants := roles["lbkit-expose"]
			for _, role := range s.roles {
				grants = slices.Concat(grants, roles["lbkit-"+role])
			}
			t.Run("with all", func(t *testing.T) {
				l := newLife(t, s, box, newUser(t, cluster, grants))
				if err := l.live(); err != nil || l.noted {
					t.Errorf("the error is %v, and a Forbidden note = %t; want neither", err, l.noted)
				}
			})
			for _, taken := range grants {
				if slices.Contains(s.tests, taken.resource) {
					t.Run("without "+taken.String(), func(t *testing.T) {
						newLife(t, s, box, newUser(t, cluster, without(grants, taken))).lacking(taken)
					})
				}
			}
		})
	}
}

// life is one exposure from its plan to its deletion.
type life struct {
	scenario
	*user
	t      *testing.T
	ctx    context.Context
	box    *sandbox.Box
	client *expose.Client
	spec   expose.Spec
	// noted says that a call left a Forbidden note, and wrote that one made a change.
	noted, wrote bool
}

func newLife(t *testing.T, s scenario, box *sandbox.Box, u *user) *life {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	host := u.namespace + "." + box.Domain
	l := &life{scenario: s, user: u, t: t, ctx: ctx, box: box, spec: expose.Spec{
		Namespace: u.namespace, Name: "web", Scope: expose.Public,
		Selector: map[string]string{"app": "web"}, // No pod matches, so workloads are read too.
		Ports:    []expose.Port{{Port: 443, TLS: s.tls}},
		StaticIP: &expose.StaticIP{Reserve: u.namespace}, DNS: &expose.DNS{Names: []string{host}},
	}}
	if s.front != "services" { // These take no TCP check.
		l.spec.Ports[0].Check = &healthprobe.Check{Protocol: healthprobe.HTTP, Path: "/ready"}
	}
	must(t, box.Load(ctx, testcert.NewCA().Issue(host).Secret(u.namespace, "tls")))
	var err error
	l.client, err = expose.New(u.config, box.Provider, expose.Options{Owner: "sandbox", PollInterval: 50 * time.Millisecond})
	must(t, err)

	// Whatever a refusal has left half done, a caller with every permission removes.
	before := box.API.Snapshot()
	admin, err := box.NewClient(expose.Options{})
	must(t, err)
	t.Cleanup(func() {
		l.controllers((*cloudsim.Controller).Resume)
		_, err := admin.Delete(ctx, l.spec.Key(), expose.ReleaseAddresses())
		if diff := cmp.Diff(before, box.API.Snapshot()); err != nil || diff != "" {
			t.Errorf("deleting: %v; the cloud has changed:\n%s", err, diff)
		}
	})
	return l
}

func (l *life) controllers(do func(*cloudsim.Controller)) {
	for _, c := range l.box.Controllers {
		do(c)
	}
}

// live makes every kind of call, up to the first that fails.
func (l *life) live() error {
	reconcile := func() error { return l.take(l.client.Reconcile(l.ctx, l.spec)) }
	remove := func() error { _, err := l.client.Delete(l.ctx, l.spec.Key(), expose.ReleaseAddresses()); return err }
	l.controllers((*cloudsim.Controller).Pause)
	for _, step := range []func() error{
		l.ensure,
		reconcile,
		func() error { _, err := l.client.Plan(l.ctx, l.spec); return err },
		func() error { _, err := l.client.Orphans(l.ctx); return err },
		remove,
		remove, // With no Service to list the other objects, it searches for them.
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (l *life) take(status expose.Status, err error) error {
	l.noted = l.noted || hasForbiddenNote(status)
	l.wrote = l.wrote || len(status.Changes) > 0
	if err == nil && status.State != expose.StateAssigned {
		err = fmt.Errorf("it is %s", status)
	}
	return err
}

func hasForbiddenNote(status expose.Status) bool {
	return slices.ContainsFunc(status.Notes, func(n expose.Note) bool { return n.Code == expose.NoteForbidden })
}

// ensure lets the controller act only once Ensure is waiting. Nobody issues
// certificates here, so it is stopped when only they are missing.
func (l *life) ensure() error {
	ctx, stop := context.WithCancel(l.ctx)
	defer stop()
	done := make(chan error, 1)
	go func() {
		status, err := l.client.Ensure(ctx, l.spec, expose.OnProgress(func(p expose.Progress) {
			if p.Status != nil && p.Status.Reason == expose.ReasonCertificatePending {
				stop()
			}
		}))
		if errors.Is(err, context.Canceled) {
			err = nil
		}
		done <- l.take(status, err)
	}()
	testbed.Eventually(l.t, func() error {
		if len(done) == 0 && !l.watches(l.front, "events") {
			return errors.New("it is not waiting yet")
		}
		return nil
	})
	l.controllers((*cloudsim.Controller).Resume)
	return <-done
}

// lacking checks the page's table for one missing grant.
func (l *life) lacking(g grant) {
	err := l.live()
	refusals := l.refusals(g)
	reads, forChecks := g.verb == "list" || g.verb == "watch", g.resource == "pods" || g.group == "apps"
	switch {
	case refusals == 0:
		l.t.Errorf("it was never needed; the error is %v", err)
	case reads && !forChecks:
		if want := g.resource == l.front || g.String() == "list events"; err != nil || l.noted != want {
			l.t.Errorf("the error is %v, and a Forbidden note = %t; want no error, and %t", err, l.noted, want)
		}
	case !errors.Is(err, expose.ErrPermission) || refusals > 1:
		l.t.Errorf("the error is %v, after %d refusals; want ErrPermission after one", err, refusals)
	case forChecks && l.wrote:
		l.t.Error("it wrote without knowing the readiness probe")
	}
	if forChecks {
		l.wantOwnCheckToNeedNone()
	}
}

func (l *life) wantOwnCheckToNeedNone() {
	l.spec.Ports[0].Check = &healthprobe.Check{Protocol: healthprobe.TCP}
	if err := l.live(); err != nil {
		l.t.Errorf("with a check of its own: %v", err)
	}
}
