//go:build live

package hetzner_test

import (
	"os"
	"testing"
	"time"

	"github.com/lbkit/lbkit/expose/exposetest"
	"github.com/lbkit/lbkit/providers/hetzner"
	"github.com/lbkit/lbkit/providers/hetzner/hetznertarget"
)

// TestLive runs the conformance suite in your own project, and is billed there.
// Without LBKIT_LIVE_DOMAIN, a zone of that project, it leaves DNS out.
func TestLive(t *testing.T) {
	token, location, domain := os.Getenv("HCLOUD_TOKEN"), os.Getenv("LBKIT_LIVE_LOCATION"), os.Getenv("LBKIT_LIVE_DOMAIN")
	if token == "" || location == "" {
		t.Fatal("set HCLOUD_TOKEN and LBKIT_LIVE_LOCATION")
	}
	cloud, err := hetzner.New(hetzner.Config{Token: token, Target: hetznertarget.Config{Location: location}})
	if err != nil {
		t.Fatal(err)
	}
	provider := cloud.Provider()
	if domain == "" {
		provider.Records = nil
	}
	exposetest.Conformance(t, exposetest.Harness{Provider: provider, Domain: domain, Lag: 30 * time.Second})
}
