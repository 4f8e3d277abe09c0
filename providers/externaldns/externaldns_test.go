package externaldns_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/exposetest"
	"github.com/lbkit/lbkit/internal/sim/cloudsim"
	"github.com/lbkit/lbkit/internal/sim/kubesim"
	"github.com/lbkit/lbkit/internal/sim/sandbox"
	"github.com/lbkit/lbkit/lbendpoint"
	"github.com/lbkit/lbkit/providers/externaldns"
)

const www = "www.example.com"

// answers is DNS as a test dictates it.
type answers struct {
	mu      sync.Mutex
	byName  map[string][]netip.Addr
	err     error
	lookups int
}

func (a *answers) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lookups++
	name, rooted := strings.CutSuffix(host, ".")
	if found := a.byName[name]; a.err != nil || rooted && found != nil {
		return found, a.err
	}
	return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
}

type world struct {
	*sandbox.Box
	t       *testing.T
	dns     *answers
	config  externaldns.Config
	records expose.Records
	objects dynamic.NamespaceableResourceInterface
}

func start(t *testing.T, zones ...externaldns.Zone) *world {
	t.Helper()
	w := &world{t: t, dns: &answers{byName: map[string][]netip.Addr{}}}
	var err error
	w.Box, err = sandbox.New(sandbox.Options{}, kubesim.Custom("externaldns.k8s.io/v1alpha1", "DNSEndpoint", "dnsendpoints"))
	w.ok(err)
	t.Cleanup(w.Close)
	w.objects = w.Dynamic.Resource(schema.GroupVersionResource{Group: "externaldns.k8s.io", Version: "v1alpha1", Resource: "dnsendpoints"})
	w.config = externaldns.Config{Namespace: "default", Zones: append(zones, externaldns.Zone{Name: "example.com"}), Resolver: w.dns}
	w.config.Client, err = dynamic.NewForConfig(w.Config)
	w.ok(err)
	w.records, err = externaldns.New(w.config)
	w.ok(err)
	return w
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) all() []unstructured.Unstructured {
	w.t.Helper()
	list, err := w.objects.List(w.t.Context(), metav1.ListOptions{})
	w.ok(err)
	return list.Items
}

// read does to each object what external-dns does when it has read it.
func (w *world) read() {
	w.t.Helper()
	for _, u := range w.all() {
		u.Object["status"] = map[string]any{"observedGeneration": u.GetGeneration()}
		_, err := w.objects.Namespace(u.GetNamespace()).UpdateStatus(w.t.Context(), &u, metav1.UpdateOptions{})
		w.ok(err)
	}
}

func (w *world) load(manifest string) {
	w.t.Helper()
	u := &unstructured.Unstructured{}
	w.ok(yaml.Unmarshal([]byte(manifest), u))
	w.ok(w.Load(w.t.Context(), u))
}

func (w *world) find(name string, scope expose.Scope) expose.Name {
	w.t.Helper()
	found, err := w.records.FindNames(w.t.Context(), expose.NameQuery{Name: name, Scope: scope})
	w.ok(err)
	return found[0]
}

var mark = expose.Mark{Owner: "prod", Namespace: "shop", Name: "web"}

func pointAt(name expose.Name, target string) expose.NameChange {
	value := lbendpoint.MustParse(target)
	return expose.NameChange{Name: name, Mark: mark, Sets: []expose.RecordSet{{Type: value.RecordType(), TTLSeconds: 300, Values: []lbendpoint.Endpoint{value}}}}
}

// client returns a client on a cloud of its own whose names go to the adapter.
func (w *world) client() (*exposetest.Sandbox, *expose.Client, expose.Spec) {
	w.t.Helper()
	cloud, err := exposetest.New(exposetest.Options{})
	w.ok(err)
	w.t.Cleanup(cloud.Close)
	w.ok(cloud.RunApp(w.t.Context(), exposetest.App{Namespace: "shop", Name: "app"}))
	provider := cloud.Provider()
	provider.Records = w.records
	client, err := expose.New(cloud.Config(), provider, expose.Options{Owner: "prod", PollInterval: 10 * time.Millisecond})
	w.ok(err)
	spec := expose.Spec{Namespace: "shop", Name: "web", From: "app", Scope: expose.Public, StaticIP: &expose.StaticIP{Reserve: "web"}}
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	defer cancel()
	_, err = client.Ensure(ctx, spec)
	w.ok(err)
	spec.DNS = &expose.DNS{Names: []string{www}}
	return cloud, client, spec
}

func TestConformance(t *testing.T) {
	w := start(t)
	exposetest.Conformance(t, exposetest.Harness{
		Provider: expose.Provider{Records: w.records}, Domain: "example.com",
		Deny: func() func() { return w.Cluster.Forbid("*", "dnsendpoints") },
		Throttle: func() func() {
			w.KubeCalls.Inject(cloudsim.Throttle(math.MaxInt))
			return w.KubeCalls.Reset
		},
	})
}

func TestReadyOnlyOnceTheNameResolves(t *testing.T) {
	w := start(t)
	_, client, spec := w.client()
	var status expose.Status
	expect := func(mention string) {
		t.Helper()
		var err error
		status, err = client.Reconcile(t.Context(), spec)
		w.ok(err)
		pending := !status.Ready && status.Reason == expose.ReasonNamePending && status.RequeueAfter > 0
		if status.Endpoint.String() != www || pending == (mention == "") || !strings.Contains(status.Message, mention) {
			t.Fatalf("status is %v at %s; want the name as endpoint, and pending if it mentions %q", status, status.Endpoint, mention)
		}
	}
	expect("has not read")
	if w.dns.lookups > 0 {
		t.Error("the name was looked up before external-dns could have written it")
	}
	w.read()
	expect("does not resolve yet")
	w.dns.err = errors.New("server misbehaving")
	expect("server misbehaving")
	w.dns.err, w.dns.byName[www] = nil, append([]netip.Addr{netip.MustParseAddr("192.0.2.99")}, status.Addrs...)
	expect("does not own")
	w.dns.byName[www] = status.Addrs
	w.KubeCalls.Reset()
	if expect(""); !status.Ready || w.KubeCalls.Writes() > 0 {
		t.Errorf("status is %v after calls %v; want ready, and no write", status, w.KubeCalls.Calls())
	}
	spec.DNS.TTLSeconds = 60
	expect("has not read")
}

func TestTheAddressOutlivesItsRecord(t *testing.T) {
	w := start(t)
	cloud, client, spec := w.client()
	status, err := client.Reconcile(t.Context(), spec)
	w.ok(err)
	w.dns.byName[www] = status.Addrs
	reserved := func() int {
		found, err := cloud.Provider().Addresses.FindAddresses(t.Context(), expose.Query{Name: "web"})
		w.ok(err)
		return len(found)
	}
	for range 2 {
		_, err = client.ReconcileDelete(t.Context(), spec.Key(), expose.ReleaseAddresses())
		if !errors.Is(err, expose.ErrTransient) || !strings.Contains(err.Error(), "--policy=sync") {
			t.Fatalf("while the name resolves: %v; want a transient error that names the policy", err)
		}
		w.read()
	}
	_, serviceErr := cloud.Kube().CoreV1().Services("shop").Get(t.Context(), "web", metav1.GetOptions{})
	if name := w.find(www, expose.Public); len(name.Sets) > 0 || name.Claim != mark || reserved() != 1 || serviceErr != nil {
		t.Fatalf("name is %+v, %d addresses, Service %v; want a bare claim, the address and the Service", name, reserved(), serviceErr)
	}
	delete(w.dns.byName, www)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err = client.Delete(ctx, spec.Key(), expose.ReleaseAddresses()); err != nil || len(w.all()) > 0 || reserved() > 0 {
		t.Errorf("once it is gone: %v, leaving %v and %d addresses", err, w.all(), reserved())
	}
}

func TestRemovalUnderAWildcardToTheSameAddress(t *testing.T) {
	w := start(t)
	w.ok(w.records.ChangeName(t.Context(), pointAt(w.find(www, expose.Public), "192.0.2.1")))
	for _, name := range []string{www, "lbkit-gate.example.com"} {
		w.dns.byName[name] = []netip.Addr{netip.MustParseAddr("192.0.2.1")}
	}
	remove := func() error {
		return w.records.ChangeName(t.Context(), expose.NameChange{Name: w.find(www, expose.Public), Mark: mark})
	}
	if err := remove(); !errors.Is(err, expose.ErrTransient) {
		t.Fatalf("before external-dns has read the removal: %v; want %q", err, expose.ErrTransient)
	}
	w.read()
	if err := remove(); err != nil || len(w.all()) > 0 {
		t.Errorf("afterwards: %v, leaving %v", err, w.all())
	}
}

func TestAHandMadeObjectKeepsItsName(t *testing.T) {
	w := start(t)
	w.load(`{apiVersion: externaldns.k8s.io/v1alpha1, kind: DNSEndpoint, metadata: {namespace: blog, name: records},
  spec: {endpoints: [{dnsName: WWW.example.com., recordType: A, targets: [192.0.2.9]}]}}`)
	_, client, spec := w.client()
	if _, err := client.Reconcile(t.Context(), spec); !errors.Is(err, expose.ErrNotOwned) {
		t.Errorf("Reconcile: %v; want %q", err, expose.ErrNotOwned)
	}
	_, err := client.Reconcile(t.Context(), spec, expose.TakeName(www, expose.Mark{}))
	if !errors.Is(err, expose.ErrUnsupported) || !strings.Contains(err.Error(), "blog/records") || len(w.all()) != 1 {
		t.Errorf("with consent: %v, and %d objects; want %q naming the other object, and one", err, len(w.all()), expose.ErrUnsupported)
	}
}

func TestAPrivateZoneBesideAPublicOne(t *testing.T) {
	w := start(t, externaldns.Zone{Name: "example.com", Private: true, Labels: map[string]string{"view": "private"}})
	w.ok(w.records.ChangeName(t.Context(), pointAt(w.find(www, expose.Internal), "10.0.0.1")))
	private, public := w.find(www, expose.Internal), w.find(www, expose.Public)
	if len(private.Sets) != 1 || len(public.Sets) > 0 || w.all()[0].GetLabels()["view"] != "private" {
		t.Errorf("private is %+v, public %+v, objects %v; want the record in the private zone alone, labelled", private, public, w.all())
	}
}

func TestReadsTheStoredFormat(t *testing.T) {
	w := start(t)
	stored, err := os.ReadFile("testdata/dnsendpoint-v1.yaml")
	w.ok(err)
	w.load(string(stored))
	name := w.find(www, expose.Public)
	if remove, add := pointAt(name, "192.0.2.1").Diff(); name.Claim != mark || len(remove)+len(add) > 0 {
		t.Errorf("got %+v; want it claimed by %s, at 192.0.2.1", name, mark)
	}
}

func TestAClusterWithoutTheKind(t *testing.T) {
	w := start(t)
	bare := kubesim.New()
	defer bare.Close()
	w.config.Client = dynamic.NewForConfigOrDie(bare.Config())
	records, err := externaldns.New(w.config)
	w.ok(err)
	if _, err := records.FindNames(t.Context(), expose.NameQuery{Name: www, Scope: expose.Public}); !errors.Is(err, expose.ErrUnsupported) {
		t.Errorf("got %v; want %q", err, expose.ErrUnsupported)
	}
}

func TestNewRefuses(t *testing.T) {
	w := start(t)
	for name, edit := range map[string]func(*externaldns.Config){
		"no client":    func(c *externaldns.Config) { c.Client = nil },
		"no namespace": func(c *externaldns.Config) { c.Namespace = "" },
		"no zone":      func(c *externaldns.Config) { c.Zones = nil },
		"a selector in a label": func(c *externaldns.Config) {
			c.Zones = []externaldns.Zone{{Name: "example.com", Labels: map[string]string{"view": "a,b=c"}}}
		},
	} {
		config := w.config
		edit(&config)
		if _, err := externaldns.New(config); !errors.Is(err, expose.ErrInvalid) {
			t.Errorf("%s: %v; want %q", name, err, expose.ErrInvalid)
		}
	}
}

// A resolver may remember that the name was absent, or get other addresses of a hostname
// than it got for the name. Only external-dns can then tell that the record goes.
func TestRemovalWaitsForExternalDNSWhereAnswersMislead(t *testing.T) {
	one, other := []netip.Addr{netip.MustParseAddr("192.0.2.1")}, []netip.Addr{netip.MustParseAddr("192.0.2.2")}
	for _, tt := range []struct {
		name, target string
		answers      map[string][]netip.Addr
		read, waits  bool
	}{
		{"absence is cached", "192.0.2.1", nil, true, true},
		{"addresses rotate", "lb.example.net", map[string][]netip.Addr{www: one, "lb.example.net": other}, true, true},
		{"external-dns never saw it", "192.0.2.1", nil, false, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			w := start(t)
			w.ok(w.records.ChangeName(t.Context(), pointAt(w.find(www, expose.Public), tt.target)))
			if maps.Copy(w.dns.byName, tt.answers); tt.read {
				w.read()
			}
			remove := func() error {
				return w.records.ChangeName(t.Context(), expose.NameChange{Name: w.find(www, expose.Public), Mark: mark})
			}
			if err := remove(); errors.Is(err, expose.ErrTransient) != tt.waits {
				t.Fatalf("before external-dns has read the removal: %v; want a wait = %t", err, tt.waits)
			}
			w.read()
			if err := remove(); err != nil || len(w.all()) > 0 {
				t.Errorf("afterwards: %v, leaving %v", err, w.all())
			}
		})
	}
}
