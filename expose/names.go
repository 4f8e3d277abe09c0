package expose

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/lbendpoint"
)

// findNames reads the Spec's names and refuses those that cannot be ours.
func (p *pass) findNames(ctx context.Context) error {
	p.names = make([]Name, len(p.in.Spec.names()))
	return each(p.in.Spec.names(), func(i int, fqdn string) error {
		found, err := p.provider.Records.FindNames(ctx, NameQuery{Name: fqdn, Scope: p.in.Spec.Scope})
		if err == nil && len(found) != 1 {
			err = fmt.Errorf("its zone is %w", ErrNotFound)
		}
		if err != nil {
			return fmt.Errorf("find name %s: %w", fqdn, err)
		}
		name, traits := found[0], p.traits()
		p.names[i] = name
		aliased := name.AliasKind != "" && name.AliasKind == traits.AliasKind
		if traits.HostnameOnly && p.in.Spec.StaticIP == nil && name.Apex && (!aliased || p.provider.Inspector == nil) {
			return apexError(fqdn)
		}
		if p.in.Spec.DNS.Alias && !aliased {
			return fmt.Errorf("dns.alias is %w for %s: its zone has no alias record for %s; leave it out", ErrUnsupported, fqdn, traits.Name)
		}
		if ttl := p.in.Spec.DNS.TTLSeconds; ttl < name.MinTTLSeconds {
			return fmt.Errorf("a TTL of %d seconds is %w for %s; set %d or more", ttl, ErrUnsupported, fqdn, name.MinTTLSeconds)
		}
		return checkName(name, p.mark)
	})
}

func apexError(fqdn string) error {
	return fmt.Errorf("name %s is %w: a zone's apex cannot hold a CNAME, and this zone cannot alias the load balancer's hostname; ask for a staticIP, or use a name below the apex",
		fqdn, ErrUnsupported)
}

// checkName refuses a name that someone else uses. A set that they added beside
// ours later is left alone.
func checkName(name Name, mark Mark) error {
	if name.Claim != (Mark{}) && name.Claim != mark {
		return notOwned("name "+name.Name, name.Claim, "choose another name")
	}
	if len(name.Sets) > 0 && len(ownSets(name, mark)) == 0 {
		return foreignSet(name, name.Sets[0])
	}
	return nil
}

func foreignSet(name Name, set RecordSet) error {
	return notOwned(fmt.Sprintf("the %s record of %s", set.Type, name.Name), set.Mark, "delete it, or choose another name")
}

func ownSets(name Name, mark Mark) []RecordSet {
	return slices.DeleteFunc(slices.Clone(name.Sets), func(s RecordSet) bool { return s.Mark != mark })
}

// recordAddrs returns the addresses to publish: the cloud's, else those reserved,
// else those of the status that clients of the Spec's scope can reach.
func (p *pass) recordAddrs() []netip.Addr {
	if p.view != nil && len(p.view.Addrs) > 0 {
		return p.view.Addrs
	}
	if addrs := p.in.wantedAddrs(); len(addrs) > 0 {
		// A controller adds an address of its own for a family that has no static one.
		extra := slices.DeleteFunc(p.scopedAddrs(), func(a netip.Addr) bool {
			return slices.ContainsFunc(addrs, func(o netip.Addr) bool { return o.Is4() == a.Is4() }) || !slices.Contains(p.in.forTarget().Spec.IPFamilies, familyOf(a))
		})
		return union(addrs, extra)
	}
	return p.scopedAddrs()
}

func (p *pass) scopedAddrs() []netip.Addr {
	public := p.status.Endpoints.Select(lbendpoint.Public, "").Addrs()
	private := p.status.Endpoints.Select(lbendpoint.Private, "").Addrs()
	// A private network may be numbered from public ranges.
	if p.in.Spec.Scope == Public || len(private) == 0 {
		return public
	}
	return private
}

// aliases returns the alias record sets that the name's zone would take.
func (p *pass) aliases(name Name) []RecordSet {
	var sets []RecordSet
	add := func(family corev1.IPFamily, alias Alias) {
		set := RecordSet{Type: lbendpoint.A, Alias: alias}
		if family == corev1.IPv6Protocol {
			set.Type = lbendpoint.AAAA
		}
		if alias.Kind != "" && alias.Kind == name.AliasKind && !slices.ContainsFunc(sets, func(o RecordSet) bool { return o.Type == set.Type }) {
			sets = append(sets, set)
		}
	}
	if p.view != nil {
		add(corev1.IPv4Protocol, p.view.Alias)
		if slices.Contains(p.in.forTarget().Spec.IPFamilies, corev1.IPv6Protocol) {
			add(corev1.IPv6Protocol, p.view.Alias)
		}
	}
	for _, a := range p.in.Prepared.Addresses {
		add(familyOf(a.Addr), a.Alias)
	}
	return sets
}

// recordSets returns what the name must hold for the load balancer last observed.
func (p *pass) recordSets(name Name) ([]RecordSet, error) {
	var sets []RecordSet
	addrs := p.recordAddrs()
	// Where only some families have fixed addresses, only an alias can serve them all.
	partial := len(addrs) > 0 && slices.ContainsFunc(p.in.forTarget().Spec.IPFamilies, func(family corev1.IPFamily) bool {
		return !slices.ContainsFunc(addrs, func(a netip.Addr) bool { return familyOf(a) == family })
	})
	if name.Apex || p.in.Spec.DNS.Alias || partial {
		sets = p.aliases(name)
	}
	if len(sets) == 0 {
		for _, addr := range addrs {
			value := lbendpoint.FromAddr(addr)
			i := slices.IndexFunc(sets, func(s RecordSet) bool { return s.Type == value.RecordType() })
			if i < 0 {
				i, sets = len(sets), append(sets, RecordSet{Type: value.RecordType()})
			}
			sets[i].Values = append(sets[i].Values, value)
		}
	}
	if len(sets) == 0 {
		// A hostname that is one of our own names would lead back to these records.
		hosts := without(p.status.Endpoints.Hostnames(), p.in.Spec.names())
		switch {
		case len(hosts) == 0:
			return nil, fmt.Errorf("name %s has nothing to point at: a %s address is %w in %s", name.Name, strings.ToLower(string(p.in.Spec.Scope)), ErrNotFound, p.status.Endpoints)
		case name.Apex:
			return nil, apexError(name.Name)
		}
		sets = []RecordSet{{Type: lbendpoint.CNAME, Values: []lbendpoint.Endpoint{lbendpoint.MustParse(hosts[0])}}}
	}
	for i := range sets {
		sets[i].Mark, sets[i].TTLSeconds = p.mark, p.in.Spec.DNS.TTLSeconds
		for _, live := range name.Sets {
			if live.Mark != p.mark && (live.Type == sets[i].Type || live.Type == lbendpoint.CNAME || sets[i].Type == lbendpoint.CNAME) {
				return nil, foreignSet(name, live)
			}
		}
	}
	return sets, nil
}

// describe returns the change as a plan shows it, and false if it changes nothing.
func (c NameChange) describe() (Change, bool) {
	remove, add := c.Diff()
	change := Change{Action: ActionUpdate, Kind: KindName, Name: c.Name.Name}
	switch {
	case len(c.Sets) == 0:
		change.Action = ActionDelete
	case len(ownSets(c.Name, c.Mark)) == 0:
		change.Action = ActionCreate
	}
	for _, set := range remove {
		change.Edits = append(change.Edits, Edit{Field: string(set.Type), From: set.describe()})
	}
	for _, set := range add {
		if i := slices.IndexFunc(change.Edits, func(e Edit) bool { return e.Field == string(set.Type) }); i >= 0 {
			change.Edits[i].To = set.describe()
		} else {
			change.Edits = append(change.Edits, Edit{Field: string(set.Type), To: set.describe()})
		}
	}
	return change, len(change.Edits) > 0 || len(c.Sets) == 0 && c.Name.Claim == c.Mark
}

func (s RecordSet) describe() string {
	if s.Alias != (Alias{}) {
		return "alias " + s.Alias.Target
	}
	return fmt.Sprintf("%s (TTL %d)", strings.Trim(lbendpoint.NewSet(s.Values...).String(), "[]"), s.TTLSeconds)
}

// nameChanges plans the records. Their values are known only for a load balancer
// that is assigned and keeps its address.
func (p *pass) nameChanges(settled bool) ([]Change, error) {
	var changes []Change
	for _, name := range p.names {
		if !settled {
			action := ActionCreate
			if len(ownSets(name, p.mark)) > 0 {
				action = ActionUpdate
			}
			changes = append(changes, Change{Action: action, Kind: KindName, Name: name.Name, Edits: []Edit{{Field: "records", To: PendingID}}})
			continue
		}
		sets, err := p.recordSets(name)
		if err != nil {
			return nil, err
		}
		if change, ok := (NameChange{Name: name, Mark: p.mark, Sets: sets}).describe(); ok {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

// publish writes the records of an assigned load balancer.
func (p *pass) publish(ctx context.Context) error {
	return each(p.names, func(_ int, name Name) error {
		sets, err := p.recordSets(name)
		if err != nil {
			return err
		}
		return p.changeName(ctx, NameChange{Name: name, Mark: p.mark, Sets: sets})
	})
}

func (c *call) changeName(ctx context.Context, nc NameChange) error {
	change, ok := nc.describe()
	if !ok {
		return nil
	}
	return c.write(ctx, change, func() error { return c.provider.Records.ChangeName(ctx, nc) })
}

// namesOf returns what bears the mark under the given names, in zones of either scope.
func (c *call) namesOf(ctx context.Context, mark Mark, fqdns []string) ([]Name, error) {
	if len(fqdns) > 0 && c.provider.Records == nil {
		return nil, fmt.Errorf("removing %s is %w by a provider with no Records", strings.Join(fqdns, ", "), ErrUnsupported)
	}
	var names []Name
	for _, fqdn := range fqdns {
		for _, scope := range []Scope{Public, Internal} {
			found, err := c.provider.Records.FindNames(ctx, NameQuery{Name: fqdn, Scope: scope})
			if err != nil && !errors.Is(err, ErrNotFound) {
				return nil, fmt.Errorf("find name %s: %w", fqdn, err)
			}
			for _, name := range found {
				if (name.Claim == mark || len(ownSets(name, mark)) > 0) && !slices.ContainsFunc(names, name.is) {
					names = append(names, name)
				}
			}
		}
	}
	return names, nil
}

func (n Name) is(o Name) bool { return n.Name == o.Name && n.Zone == o.Zone }

// droppedNames returns our records that the Spec no longer asks for. After a
// change of scope they include a name that it still has, in its former zone.
func (p *pass) droppedNames(ctx context.Context) ([]Name, error) {
	fqdns := p.inv.Names
	if p.inv.Scope == p.in.Spec.Scope {
		fqdns = without(fqdns, p.in.Spec.names())
	}
	names, err := p.namesOf(ctx, p.mark, fqdns)
	return slices.DeleteFunc(names, func(n Name) bool { return slices.ContainsFunc(p.names, n.is) }), err
}

func (c *call) deleteNames(ctx context.Context, mark Mark, names []Name) error {
	return each(names, func(_ int, name Name) error { return c.changeName(ctx, NameChange{Name: name, Mark: mark}) })
}
