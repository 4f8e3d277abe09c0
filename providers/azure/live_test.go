//go:build live

package azure_test

import (
	"os"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/lbkit/lbkit/expose/exposetest"
	"github.com/lbkit/lbkit/providers/azure"
)

// TestLive runs the conformance suite in a real subscription, as whoever is
// signed in to the Azure CLI. It creates public IPs, which cost money.
func TestLive(t *testing.T) {
	setting := func(name string) string {
		value := os.Getenv(name)
		if value == "" {
			t.Fatalf("set %s", name)
		}
		return value
	}
	config := azure.Config{
		Subscription:     setting("LBKIT_AZURE_SUBSCRIPTION"),
		ResourceGroup:    setting("LBKIT_AZURE_RESOURCE_GROUP"),
		Location:         setting("LBKIT_AZURE_LOCATION"),
		DNSResourceGroup: os.Getenv("LBKIT_AZURE_DNS_RESOURCE_GROUP"),
	}
	domain := setting("LBKIT_AZURE_DOMAIN")
	config.Credential = must(azidentity.NewAzureCLICredential(nil))
	exposetest.Conformance(t, exposetest.Harness{Provider: must(azure.New(config)).Provider(), Domain: domain, Lag: time.Minute})
}
