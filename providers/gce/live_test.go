//go:build live

package gce_test

import (
	"os"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/dns/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/exposetest"
	"github.com/lbkit/lbkit/providers/gce"
	"github.com/lbkit/lbkit/providers/gce/gcetarget"
)

// TestLive runs the conformance suite in your own project, with Application
// Default Credentials, and is billed there. Without LBKIT_LIVE_DOMAIN, a public
// zone of that project, it leaves DNS out.
func TestLive(t *testing.T) {
	config := gce.Config{Project: os.Getenv("LBKIT_LIVE_PROJECT"), Region: os.Getenv("LBKIT_LIVE_REGION")}
	if config.Project == "" || config.Region == "" {
		t.Fatal("set LBKIT_LIVE_PROJECT and LBKIT_LIVE_REGION")
	}
	var err error
	if config.Compute, err = compute.NewService(t.Context()); err != nil {
		t.Fatal(err)
	}
	domain := os.Getenv("LBKIT_LIVE_DOMAIN")
	if domain != "" {
		if config.DNS, err = dns.NewService(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	settings := gcetarget.Config{Subnet: os.Getenv("LBKIT_LIVE_SUBNET")}
	for _, config.Target = range []expose.Target{gcetarget.L4(settings), gcetarget.Ingress(settings)} {
		cloud, err := gce.New(config)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(config.Target.Traits().Name, func(t *testing.T) {
			exposetest.Conformance(t, exposetest.Harness{Provider: cloud.Provider(), Domain: domain, Lag: time.Minute})
		})
	}
}
