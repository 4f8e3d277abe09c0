package aws_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/lbendpoint"
	"github.com/lbkit/lbkit/providers/aws"
)

func (w *world) find(name string) expose.Name {
	w.t.Helper()
	found, err := w.Provider.Records.FindNames(w.ctx, expose.NameQuery{Name: name, Scope: expose.Public})
	w.check(err)
	return found[0]
}

func pointAt(name expose.Name, value string) expose.NameChange {
	e := lbendpoint.MustParse(value)
	return expose.NameChange{Name: name, Mark: mark, Sets: []expose.RecordSet{{Type: e.RecordType(), Values: []lbendpoint.Endpoint{e}, TTLSeconds: 300, Mark: mark}}}
}

func TestZoneChoice(t *testing.T) {
	w := start(t, "aws-nlb-ip", 1)
	w.API.SetPageSize(1)
	private, sub := w.Sim.AddZone("example.com", true), w.Sim.AddZone("eu.example.com", false)
	onlyPublic, onlyPrivate := w.Sim.AddZone("example.org", false), w.Sim.AddZone("corp.test", true)
	w.Sim.AddZone("twice.test", false)
	second := w.Sim.AddZone("twice.test", false)
	tests := []struct {
		name, fqdn string
		scope      expose.Scope
		ids        []string
		zone       string
		err        error
	}{
		{"public takes the public twin", "www.example.com", expose.Public, nil, w.ZoneID, nil},
		{"internal takes the private twin", "www.example.com", expose.Internal, nil, private, nil},
		{"the longest name wins", "*.a.eu.example.com", expose.Public, nil, sub, nil},
		{"a private zone hides a longer public one", "a.eu.example.com", expose.Internal, nil, private, nil},
		{"internal falls back to public", "db.example.org", expose.Internal, nil, onlyPublic, nil},
		{"internal in a private zone", "corp.test", expose.Internal, nil, onlyPrivate, nil},
		{"public never takes private", "db.corp.test", expose.Public, nil, "", expose.ErrNotFound},
		{"a suffix is no parent", "notexample.com", expose.Public, nil, "", expose.ErrNotFound},
		{"two of a name are refused", "a.twice.test", expose.Public, nil, "", expose.ErrInvalid},
		{"an ID settles it", "a.twice.test", expose.Public, []string{"/hostedzone/" + second}, second, nil},
		{"IDs shut other zones out", "www.example.com", expose.Public, []string{second}, "", expose.ErrNotFound},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			config := w.Cloud
			config.Target, config.AWS.Region, config.HostedZoneIDs = nil, "", tt.ids
			cloud, err := aws.New(config)
			if err != nil {
				t.Fatal(err)
			}
			found, err := cloud.Provider().Records.FindNames(w.ctx, expose.NameQuery{Name: tt.fqdn, Scope: tt.scope})
			if !errors.Is(err, tt.err) || err == nil && found[0].Zone != tt.zone {
				t.Errorf("FindNames = %v, %v; want zone %q, %v", found, err, tt.zone, tt.err)
			}
		})
	}
}

func TestARecreatedZoneIsFound(t *testing.T) {
	w := start(t, "aws-nlb-ip", 1)
	w.find("www.example.com")
	w.Sim.RemoveZone(w.ZoneID)
	if successor, got := w.Sim.AddZone("example.com", false), w.find("www.example.com"); got.Zone != successor {
		t.Errorf("zone = %s; want %s", got.Zone, successor)
	}
}

func TestNameIsReadAcrossPages(t *testing.T) {
	for size := 1; size <= 7; size++ {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			w := start(t, "aws-nlb-ip", 1)
			w.check(w.Provider.Records.ChangeName(w.ctx, pointAt(w.find("example.com"), "192.0.2.1")))
			weighted := record("example.com", types.RRTypeAaaa, "2001:db8::1")
			weighted.SetIdentifier, weighted.Weight = new("blue"), new(int64(1))
			w.put(w.ZoneID, weighted, record("1.example.com", types.RRTypeA, "192.0.2.9"))
			w.API.SetPageSize(size)
			got := w.find("example.com")
			if !got.Apex || got.Claim != mark || len(got.Sets) != 2 || got.Sets[0].Mark != mark || got.Sets[1].Mark != (expose.Mark{}) {
				t.Errorf("name = %+v; want our A and a foreign AAAA at the apex", got)
			}
		})
	}
}

func TestChangeNameRefusals(t *testing.T) {
	const name, claim = "www.example.com", "_lbkit.www.example.com"
	tests := []struct {
		name          string
		before, after types.ResourceRecordSet // written before and after the name is read
		value         string
		want          error
	}{
		{name: "the name is taken meanwhile", after: record(name, types.RRTypeA, "192.0.2.9"), value: "192.0.2.1", want: expose.ErrTransient},
		{name: "the claim is taken meanwhile", after: record(claim, types.RRTypeTxt, `"lbkit=1 owner=b namespace=b name=b types=A"`), value: "192.0.2.1", want: expose.ErrTransient},
		{name: "the claim is of a later version", before: record(claim, types.RRTypeTxt, `"lbkit=2"`), value: "192.0.2.1", want: expose.ErrNotOwned},
		{name: "a CNAME beside mail never works", before: record(name, types.RRTypeMx, "1 mail.example.com"), value: "lb.example.net", want: expose.ErrInvalid},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			w := start(t, "aws-nlb-ip", 1)
			if tt.before.Name != nil {
				w.put(w.ZoneID, tt.before)
			}
			read := w.find(name)
			if tt.after.Name != nil {
				w.put(w.ZoneID, tt.after)
			}
			untouched := w.lines("")
			wantError(t, w.Provider.Records.ChangeName(w.ctx, pointAt(read, tt.value)), tt.want, name)
			w.wantLines("", untouched...)
		})
	}
}

func TestCNAMEBecomesAnAliasInOneBatch(t *testing.T) {
	w, s := start(t, "aws-nlb-ip", 1), spec("*.example.com")
	w.ensure(s)
	w.wantLines("record",
		`record \052.example.com. CNAME private=false ttl=300 [balancer(service/shop/public)]`,
		`record _lbkit._wildcard.example.com. TXT private=false ttl=300 ["lbkit=1 owner=test namespace=shop name=public types=CNAME"]`)
	w.CloudCalls.Reset()
	s.DNS.Alias = true
	w.ensure(s)
	w.wantLines("record",
		`record \052.example.com. A private=false alias balancer(service/shop/public)`,
		`record _lbkit._wildcard.example.com. TXT private=false ttl=300 ["lbkit=1 owner=test namespace=shop name=public types=A"]`)
	if n := w.CloudCalls.Writes(); n != 1 {
		t.Errorf("%d writes; want one batch", n)
	}
}
