//go:build live

package aws_test

import (
	"os"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/lbkit/lbkit/expose/exposetest"
	"github.com/lbkit/lbkit/providers/aws"
	"github.com/lbkit/lbkit/providers/aws/awstarget"
)

// TestLive runs the conformance suite in a real account, with a named profile. It
// allocates Elastic IPs, which cost money and count against the quota.
func TestLive(t *testing.T) {
	setting := func(name string) string {
		value := os.Getenv(name)
		if value == "" {
			t.Fatalf("set %s", name)
		}
		return value
	}
	profile, region := setting("LBKIT_AWS_PROFILE"), setting("LBKIT_AWS_REGION")
	zone, domain := setting("LBKIT_AWS_ZONE_ID"), setting("LBKIT_AWS_DOMAIN")
	account, err := config.LoadDefaultConfig(t.Context(), config.WithSharedConfigProfile(profile), config.WithRegion(region))
	if err != nil {
		t.Fatal(err)
	}
	cloud, err := aws.New(aws.Config{AWS: account, Target: awstarget.NLBIP(awstarget.Config{}), HostedZoneIDs: []string{zone}})
	if err != nil {
		t.Fatal(err)
	}
	exposetest.Conformance(t, exposetest.Harness{Provider: cloud.Provider(), Domain: domain, Lag: time.Minute})
}
