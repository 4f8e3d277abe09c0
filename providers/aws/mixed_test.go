package aws_test

import (
	"net/http/httptest"
	"net/netip"
	"slices"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/lbkit/lbkit/expose"
	awssim "github.com/lbkit/lbkit/internal/cloudsim/aws"
	"github.com/lbkit/lbkit/internal/sandbox"
	"github.com/lbkit/lbkit/internal/sandbox/awsbox"
	"github.com/lbkit/lbkit/internal/sandbox/hetznerbox"
	"github.com/lbkit/lbkit/internal/testcert"
	"github.com/lbkit/lbkit/providers/aws"
)

func TestRoute53NamesOnAHetznerLoadBalancer(t *testing.T) {
	box, err := hetznerbox.New("hetzner", sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(box.Close)
	w := &world{Box: &awsbox.Box{Box: box, Sim: awssim.New(box.Network)}, t: t, ctx: t.Context(), ca: testcert.NewCA()}
	w.check(box.RunApp(w.ctx, sandbox.App{Namespace: "shop", Name: "web", ReadinessPath: "/ready"}))
	w.Sim.AddZone("example.org", false)
	server := httptest.NewServer(w.Sim)
	t.Cleanup(server.Close)
	route53, err := aws.New(aws.Config{RetryDelay: time.Millisecond, AWS: sdk.Config{
		BaseEndpoint: &server.URL, HTTPClient: server.Client(), Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	}})
	w.check(err)
	provider := box.Provider
	provider.Records = route53.Provider().Records
	w.connect(provider)

	s := reserved(spec("example.org", "www.example.org"))
	status := w.ensure(s)
	for _, name := range s.DNS.Names {
		w.fetch("http://" + name)
		addrs, err := box.Network.LookupNetIP(w.ctx, "ip", name)
		if err != nil || slices.ContainsFunc(addrs, func(a netip.Addr) bool { return !slices.Contains(status.Addrs, a) }) {
			t.Errorf("%s resolves to %v, %v; want only %v", name, addrs, err, status.Addrs)
		}
	}
	w.remove(s, expose.Release())
	if left := w.Sim.Snapshot(); len(left) != 0 {
		t.Errorf("Route 53 still holds %q", left)
	}
}
