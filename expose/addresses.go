package expose

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// reserves reports whether the Spec has lbkit reserve its addresses.
func (s Spec) reserves() bool { return s.StaticIP != nil && s.StaticIP.Reserve != "" }

// addressQueries returns one query for each address that the target needs.
func addressQueries(s snapshot) (queries []Query, err error) {
	if len(s.needs.Addresses) == 0 {
		return nil, nil
	}
	if s.in.Spec.reserves() {
		for _, need := range s.needs.Addresses {
			queries = append(queries, Query{Name: need.Name})
		}
		return queries, nil
	}
	queries = byID(s.in.Spec.StaticIP.IDs)
	for _, addr := range s.in.Spec.StaticIP.Addresses {
		queries = append(queries, Query{Addr: addr})
	}
	if len(queries) != len(s.needs.Addresses) {
		return nil, fmt.Errorf("staticIP is %w: it names %d addresses, and %s needs %d for this spec", ErrInvalid, len(queries), s.traits().Name, len(s.needs.Addresses))
	}
	return queries, nil
}

// planAddresses returns the addresses as they will be, in the order needed.
func planAddresses(s snapshot) (addresses []Address, steps []step, err error) {
	if !s.in.Spec.reserves() {
		addresses = borrowedAddresses(s)
	} else if addresses, err = reservedAddresses(s); err != nil {
		return nil, nil, err
	}
	for i, need := range s.needs.Addresses {
		more := make([]step, 1)
		if addresses[i].ID == PendingID {
			need.Scope, need.Mark = s.in.Spec.Scope, s.mark()
			reserve := step{Change: Change{Action: ActionCreate, Kind: KindAddress, Name: need.Name}, reserve: &need}
			addresses[i], more[0] = labelReservation(addresses[i], reserve, s.in.Spec.label())
		} else if err := cmp.Or(checkFit(s, addresses[i], need), checkLabel(s, addresses[i])); err != nil {
			return nil, nil, err
		} else {
			addresses[i], more = planLabel(s, addresses[i])
		}
		steps = append(steps, more...)
	}
	return addresses, steps, nil
}

// reservedAddresses chooses among those found, with a placeholder where there is none.
func reservedAddresses(s snapshot) (addresses []Address, _ error) {
	requested := readRequest(s.front()).Addrs
	for i, need := range s.needs.Addresses {
		best, ok, err := choose(s.addresses[i], s.mark(), KindAddress, func(a Address) bool { return slices.Contains(requested, a.Addr) })
		if err != nil {
			return nil, err
		}
		if !ok {
			best = Address{Resource: Resource{ID: PendingID, Name: need.Name, Mark: s.mark()}, Addr: netip.IPv4Unspecified(), Scope: s.in.Spec.Scope}
			if need.Family == corev1.IPv6Protocol {
				best.Addr = netip.IPv6Unspecified()
			}
		}
		addresses = append(addresses, best)
	}
	return addresses, nil
}

func borrowedAddresses(s snapshot) (ordered []Address) {
	var given []Address
	for _, found := range s.addresses {
		given = append(given, found[max(0, slices.IndexFunc(found, func(a Address) bool { return a.Unfit == "" && a.Scope == s.in.Spec.Scope }))])
	}
	for _, need := range s.needs.Addresses {
		i := max(0, slices.IndexFunc(given, func(a Address) bool { return familyOf(a.Addr) == need.Family }))
		ordered = append(ordered, given[i])
		given = slices.Delete(given, i, i+1)
	}
	return ordered
}

func checkFit(s snapshot, a Address, need AddressRequest) error {
	name := cmp.Or(a.Name, a.ID)
	switch {
	case a.Unfit != "":
		return fmt.Errorf("address %s is %w for %s: %s", name, ErrInvalid, s.traits().Name, a.Unfit)
	case a.KeepsLabel != "" && s.in.Spec.DNS != nil && s.in.Spec.DNS.Label != nil && s.in.Spec.label() == "" && !s.in.borrows(a):
		return fmt.Errorf("clearing the label of address %s is %w: %s", name, ErrUnsupported, a.KeepsLabel)
	case !a.Addr.IsValid():
		return fmt.Errorf("address %s is still being allocated: %w", name, ErrTransient)
	case a.Scope != s.in.Spec.Scope:
		return fmt.Errorf("address %s is %w for scope %s: it is %s; choose another", name, ErrInvalid, s.in.Spec.Scope, a.Scope)
	case need.Family != "" && familyOf(a.Addr) != need.Family:
		return fmt.Errorf("address %s is %w where %s is needed: it is %s; choose another, or change ipFamilies", name, ErrInvalid, need.Family, a.Addr)
	}
	return nil
}

func releaseStep(a Address) step {
	return step{Change: Change{Action: ActionDelete, Kind: KindAddress, Name: fmt.Sprintf("%s (%s)", a.Name, a.Addr)}, release: &a}
}

// Addrs returns the addresses that a load balancer made from p must have, for
// [Expect]. It is empty if they are not known in advance.
func (p Prepared) Addrs() []netip.Addr {
	addrs, _, exists := p.balancerAddrs()
	if exists {
		return addrs
	}
	for _, a := range p.Addresses {
		addrs = append(addrs, a.Addr)
	}
	return addrs
}

// wantedAddrs is Prepared.Addrs, or the Spec's where those are no cloud resources.
func (in Input) wantedAddrs() []netip.Addr {
	if addrs := in.Prepared.Addrs(); len(addrs) > 0 || in.Spec.StaticIP == nil {
		return addrs
	}
	return in.Spec.StaticIP.Addresses
}

func familyOf(addr netip.Addr) corev1.IPFamily {
	if addr.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}
