package expose

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/internal/sim/testcert"
	"github.com/lbkit/lbkit/lbendpoint"
)

// The planners are pure, so these tests give them a snapshot and nothing else.

// stubTarget writes its addresses and certificates into annotations.
type stubTarget struct{ traits Traits }

func (t stubTarget) Traits() Traits              { return t.traits }
func (stubTarget) Validate(Input) (Needs, error) { return Needs{}, nil }
func (stubTarget) Wanted(Object) Wanted          { return Wanted{} }
func (stubTarget) Impact(e Edit) Impact          { return e.Impact }

func (stubTarget) Limits(Spec) healthprobe.Limits {
	return healthprobe.Limits{Protocols: []healthprobe.Protocol{healthprobe.TCP}}
}

func (stubTarget) Render(Input) (Objects, error) { return Objects{}, nil }

var (
	ourMark   = Mark{"prod", "shop", "public"}
	theirMark = Mark{"staging", "shop", "public"}
	addrOne   = netip.MustParseAddr("203.0.113.1")
	addrTwo   = netip.MustParseAddr("203.0.113.2")
)

// snapshotOf returns the snapshot of a blank slate, as the edits leave it.
func snapshotOf(t *testing.T, edits ...func(*snapshot)) snapshot {
	t.Helper()
	in, err := Resolve(Spec{Namespace: "shop", Name: "public", Scope: Public, Selector: map[string]string{"app": "api"}, Ports: []Port{{Port: 80}}}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	in.Owner = ourMark.Owner
	s := snapshot{in: in, target: stubTarget{Traits{Name: "stub", Front: KindService}}, labels: true, now: time.Now()}
	for _, edit := range edits {
		edit(&s)
	}
	return s
}

func address(id string, addr netip.Addr, mark Mark, edits ...func(*Address)) Address {
	a := Address{Resource: Resource{ID: id, Name: "shop", Mark: mark}, Addr: addr, Scope: Public}
	for _, edit := range edits {
		edit(&a)
	}
	return a
}

// expectSteps compares the steps as a plan prints them, or else the kind of refusal.
func expectSteps(t *testing.T, steps []step, err error, want string, wantErr error) {
	t.Helper()
	var lines []string
	for _, c := range changesOf(steps) {
		lines = append(lines, c.String())
	}
	if got := strings.Join(lines, "; "); !errors.Is(err, wantErr) || err == nil && got != want {
		t.Errorf("planned %q, %v; want %q, %v", got, err, want, wantErr)
	}
}

func TestPlanAddresses(t *testing.T) {
	attached := func(a *Address) { a.InUse = true }
	labelled := func(a *Address) { a.Label, a.FQDN = "old", "old.cloud.test" }
	reserve, borrow := &StaticIP{Reserve: "shop"}, &StaticIP{IDs: []string{"1"}}
	tests := []struct {
		name     string
		ip       *StaticIP
		label    *string
		found    []Address
		id, want string
		err      error
	}{
		{name: "none yet", ip: reserve, id: PendingID, want: "+ address shop"},
		{name: "ours", ip: reserve, found: []Address{address("1", addrOne, ourMark)}, id: "1"},
		{name: "theirs", ip: reserve, found: []Address{address("1", addrOne, theirMark)}, err: ErrNotOwned},
		{name: "the lowest of two", ip: reserve, found: []Address{address("2", addrTwo, ourMark), address("1", addrOne, ourMark)}, id: "1"},
		{name: "the attached of two", ip: reserve, found: []Address{address("2", addrTwo, ourMark, attached), address("1", addrOne, ourMark)}, id: "2"},
		{name: "still being allocated", ip: reserve, found: []Address{address("1", netip.Addr{}, ourMark)}, err: ErrTransient},
		{name: "borrowed", ip: borrow, found: []Address{address("1", addrOne, Mark{})}, id: "1"},
		{name: "of another family", ip: borrow, found: []Address{address("1", netip.MustParseAddr("2001:db8::1"), Mark{})}, err: ErrInvalid},
		{name: "of another scope", ip: borrow, found: []Address{address("1", addrOne, Mark{}, func(a *Address) { a.Scope = Internal })}, err: ErrInvalid},
		{name: "a first label", ip: reserve, label: new("new"), found: []Address{address("1", addrOne, ourMark)}, id: "1", want: "~ address shop"},
		{name: "another label", ip: reserve, label: new("new"), found: []Address{address("1", addrOne, ourMark, labelled)}, id: "1", want: "~ address shop [ChangesAddress]"},
		{name: "a label left alone", ip: reserve, found: []Address{address("1", addrOne, ourMark, labelled)}, id: "1"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, steps, err := planAddresses(snapshotOf(t, func(s *snapshot) {
				s.in.Spec.StaticIP, s.in.Spec.DNS = tt.ip, &DNS{Label: tt.label}
				s.needs.Addresses, s.addresses = []AddressRequest{{Name: "shop", Family: corev1.IPv4Protocol}}, [][]Address{tt.found}
			}))
			if expectSteps(t, steps, err, tt.want, tt.err); err == nil && got[0].ID != tt.id {
				t.Errorf("chose %s; want %s", got[0].ID, tt.id)
			}
		})
	}
}

func TestPlanBalancer(t *testing.T) {
	ours := Resource{ID: "7", Name: "lb", Mark: ourMark}
	tests := []struct {
		name  string
		found []Balancer
		want  string
		err   error
	}{
		{name: "none yet", want: "+ balancer lb"},
		{name: "as wanted", found: []Balancer{{Resource: ours, Scope: Public, AddressIDs: []string{"1"}}}},
		{name: "unfinished", found: []Balancer{{Resource: ours, AddressIDs: []string{"1"}, Unfinished: true}}, want: "~ balancer lb"},
		{name: "another scope", found: []Balancer{{Resource: ours, Scope: Internal, AddressIDs: []string{"1"}}}, want: "~ balancer lb [NeedsRecreate]"},
		{name: "other addresses", found: []Balancer{{Resource: ours, AddressIDs: []string{"2"}}}, want: "~ balancer lb [NeedsRecreate]"},
		{name: "theirs", found: []Balancer{{Resource: Resource{ID: "7", Name: "lb"}}}, err: ErrNotOwned},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s := snapshotOf(t, func(s *snapshot) { s.needs.Balancer, s.balancers = "lb", tt.found })
			_, steps, err := planBalancer(s, []Address{address("1", addrOne, ourMark)})
			expectSteps(t, steps, err, tt.want, tt.err)
		})
	}
}

func TestPlanCertificates(t *testing.T) {
	key := types.NamespacedName{Namespace: "shop", Name: "tls"}
	pair, err := parseSecret(key, testcert.NewCA().Issue("api.example.com").Secret(key.Namespace, key.Name), time.Now())
	if err != nil {
		t.Fatal(err)
	}
	name := pair.request(ourMark).Name
	stored := func(id, name string) Certificate {
		return Certificate{Resource: Resource{ID: id, Name: name, Mark: ourMark}}
	}
	secret := TLS{At: AtLoadBalancer, Secret: "tls"}
	tests := []struct {
		name     string
		tls      TLS
		host     string
		stored   []Certificate
		listed   []string
		id, want string
		err      error
	}{
		{name: "one upload for two ports", tls: secret, id: PendingID, want: "+ certificate " + name},
		{name: "stored", tls: secret, stored: []Certificate{stored("1", name)}, id: "1"},
		{name: "renewed", tls: secret, stored: []Certificate{stored("1", "old")}, id: PendingID, want: "+ certificate " + name + "; - certificate old"},
		{name: "the listed of two", tls: secret, stored: []Certificate{stored("1", name), stored("2", name)}, listed: []string{"2"}, id: "2", want: "- certificate " + name},
		{name: "for another name", tls: secret, host: "www.example.com", err: ErrInvalid},
		{name: "referred to", tls: TLS{At: AtLoadBalancer, Certificate: "fresh"}, id: "9"},
		{name: "referred to and expired", tls: TLS{At: AtLoadBalancer, Certificate: "expired"}, err: ErrInvalid},
		{name: "not to be looked up", tls: TLS{At: AtLoadBalancer, Certificate: "elsewhere"}, id: "elsewhere"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, err := planCertificates(snapshotOf(t, func(s *snapshot) {
				s.in.Spec.Ports = []Port{{Port: 443, TLS: &tt.tls}, {Port: 8443, TLS: &tt.tls}}
				s.needs.Certificates, s.certificates, s.inv.Certificates = true, tt.stored, tt.listed
				s.secrets = map[types.NamespacedName]keyPair{key: pair}
				s.referenced = map[string]Certificate{"fresh": {Resource: Resource{ID: "9"}}, "expired": {NotAfter: s.now.Add(-time.Hour)}}
			}), []string{cmp.Or(tt.host, "api.example.com")})
			if expectSteps(t, append(got.uploads, got.discards...), err, tt.want, tt.err); err == nil && got.byPort[8443].ID != tt.id {
				t.Errorf("port 8443 gets %q; want %q", got.byPort[8443].ID, tt.id)
			}
		})
	}
}

func TestPlanNames(t *testing.T) {
	set := func(value string, mark Mark) []RecordSet {
		e := lbendpoint.MustParse(value)
		return []RecordSet{{Type: e.RecordType(), Values: []lbendpoint.Endpoint{e}, TTLSeconds: 300, Mark: mark}}
	}
	tests := []struct {
		name, status string
		found        Name
		former       []Name
		want         string
		err          error
	}{
		{name: "free", status: "203.0.113.1", want: "+ name api.example.com"},
		{name: "not assigned yet", want: "+ name api.example.com"},
		{name: "as wanted", status: "203.0.113.1", found: Name{Sets: set("203.0.113.1", ourMark)}},
		{name: "drifted", status: "203.0.113.1", found: Name{Sets: set("203.0.113.2", ourMark)}, want: "~ name api.example.com"},
		{name: "a hostname", status: "lb.cloud.test", found: Name{Sets: set("lb.cloud.test", ourMark)}},
		{name: "a hostname at the apex", status: "lb.cloud.test", found: Name{Apex: true}, err: ErrUnsupported},
		{name: "only a private address", status: "10.0.0.1", err: ErrNotFound},
		{name: "hand-made", status: "203.0.113.1", found: Name{Sets: set("203.0.113.2", Mark{})}, err: ErrNotOwned},
		{name: "claimed", status: "203.0.113.1", found: Name{Claim: theirMark}, err: ErrNotOwned},
		{name: "a TTL too low", status: "203.0.113.1", found: Name{MinTTLSeconds: 600}, err: ErrUnsupported},
		{name: "one dropped", status: "203.0.113.1", former: []Name{{Name: "old.example.com", Sets: set("203.0.113.1", ourMark)}},
			want: "- name old.example.com [Disruptive]; + name api.example.com"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			tt.found.Name = "api.example.com"
			s := snapshotOf(t, func(s *snapshot) {
				s.in.Spec.DNS, s.names, s.former = &DNS{Names: []string{tt.found.Name}, TTLSeconds: 300}, []Name{tt.found}, tt.former
				if tt.status != "" {
					s.seen.status = Status{State: StateAssigned, Endpoints: lbendpoint.NewSet(lbendpoint.MustParse(tt.status))}
				}
			})
			steps, _, err := planNames(s, s.in, s.assigned())
			expectSteps(t, append(planFormerNames(s), steps...), cmp.Or(checkNames(s), err), tt.want, tt.err)
		})
	}
}

func planOf(t *testing.T, s snapshot) (objectPlan, error) {
	t.Helper()
	rendered, err := render(s.target, s.in, s.needs)
	if err != nil {
		t.Fatal(err)
	}
	return planObjects(plan{from: s, in: s.in, rendered: rendered})
}

func TestPlanObjects(t *testing.T) {
	first, err := planOf(t, snapshotOf(t))
	if err != nil {
		t.Fatal(err)
	}
	// applied has the Service as the blank slate's plan leaves it, with some of its fields under a manager.
	applied := func(manager, fields string) func(*snapshot) {
		return func(s *snapshot) {
			svc := typed(first.early[0].apply.config).(*corev1.Service)
			svc.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: manager, Operation: metav1.ManagedFieldsOperationApply, FieldsV1: &metav1.FieldsV1{Raw: []byte(fields)}}}
			s.in.Live = svc
			*s = s.withObject(s.serviceKey(), svc)
		}
	}
	ours := applied(ourMark.manager(), `{"f:spec":{"f:selector":{}}}`)
	reselect := func(s *snapshot) { s.in.Spec.Selector = map[string]string{"app": "other"} }
	listing := func(mark Mark) func(*snapshot) {
		return func(s *snapshot) {
			key := frontKey(KindIngress, "shop", "route")
			s.inv.Objects = []objectKey{key}
			*s = s.withObject(key, &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Labels: mark.Tags()}})
		}
	}
	type edits = []func(*snapshot)
	tests := []struct {
		name  string
		edits edits
		want  string
		err   error
	}{
		{"a blank slate", nil, "+ Service shop/public", nil},
		{"as wanted", edits{ours}, "", nil},
		{"another selector", edits{ours, reselect}, "~ Service shop/public [Disruptive]", nil},
		{"another manager's selector", edits{applied("argo", `{"f:spec":{"f:selector":{}}}`), reselect}, "", ErrConflict},
		{"a route dropped", edits{ours, listing(ourMark)}, "~ Service shop/public; - Ingress shop/route [Disruptive]", nil},
		{"a listed route that is theirs", edits{ours, listing(theirMark)}, "", nil},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, err := planOf(t, snapshotOf(t, tt.edits...))
			expectSteps(t, slices.Concat(got.early, got.former, got.late), err, tt.want, tt.err)
		})
	}
}

func TestExecutorAsksConsentForWhatItRuns(t *testing.T) {
	// The client has no cluster and no provider, so a write would panic.
	_, err := (&Client{common: &common{}}).begin(nil).execute(t.Context(), removeStep(frontKey(KindIngress, "shop", "route"), &networkingv1.Ingress{}, Disruptive))
	if !errors.Is(err, ErrNeedsConsent) {
		t.Errorf("execute = %v; want %v", err, ErrNeedsConsent)
	}
}

func TestLaterFieldsNeedATargetThatKnowsThem(t *testing.T) {
	for field, want := range map[laterField]error{{"a", true, false}: ErrUnsupported, {"a", true, true}: nil, {"a", false, false}: nil} {
		if err := checkFeatures("stub", []laterField{field}); !errors.Is(err, want) {
			t.Errorf("checkFeatures(%+v) = %v; want %v", field, err, want)
		}
	}
}
