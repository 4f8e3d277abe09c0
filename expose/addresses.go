package expose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// rereads is how often an address that should exist is looked for again before it
// counts as gone. Reads can lag behind writes, and a second reservation would
// change the load balancer's address.
const rereads = 4

func (p *pass) planAddresses(ctx context.Context) error {
	if len(p.needs.Addresses) == 0 {
		return nil
	}
	find := p.findReserved
	if p.in.Spec.StaticIP.Reserve == "" {
		find = p.findBorrowed
	}
	addresses, err := find(ctx)
	if err != nil {
		return err
	}
	p.in.Prepared.Addresses = addresses
	for i := range addresses {
		if addresses[i].ID == PendingID {
			p.planReservation(i)
		} else if err := p.checkFit(addresses[i], p.needs.Addresses[i]); err != nil {
			return err
		} else {
			p.planLabel(i)
		}
	}
	return nil
}

func (p *pass) findReserved(ctx context.Context) ([]Address, error) {
	addresses := make([]Address, len(p.needs.Addresses))
	doubled := make([]bool, len(addresses))
	err := each(p.needs.Addresses, func(i int, need AddressRequest) error {
		found, err := p.addressesNamed(ctx, need.Name)
		for attempt := 0; err == nil && len(found) == 0 && attempt < rereads && slices.Contains(p.inv.Addresses, need.Name); attempt++ {
			if err = p.sleep(ctx, p.backoff(attempt)); err == nil {
				found, err = p.addressesNamed(ctx, need.Name)
			}
		}
		if err != nil {
			return err
		}
		best, ok, err := choose(found, p.mark, KindAddress, p.requested)
		if !ok {
			best = Address{Resource: Resource{ID: PendingID, Name: need.Name, Mark: p.mark}, Addr: netip.IPv4Unspecified(), Scope: p.in.Spec.Scope}
			if need.Family == corev1.IPv6Protocol {
				best.Addr = netip.IPv6Unspecified()
			}
		}
		addresses[i], doubled[i] = best, len(found) > 1
		return err
	})
	p.doubled = slices.Contains(doubled, true)
	return addresses, err
}

func (p *pass) addressesNamed(ctx context.Context, name string) ([]Address, error) {
	found, err := p.provider.Addresses.FindAddresses(ctx, Query{Name: name})
	if err != nil {
		return nil, fmt.Errorf("find address %s: %w", name, err)
	}
	return found, nil
}

// requested reports whether the live front object already asks for the address.
func (p *pass) requested(a Address) bool {
	return slices.Contains(readRequest(p.front).Addrs, a.Addr)
}

// findBorrowed looks the Spec's addresses up and puts them in the order needed.
func (p *pass) findBorrowed(ctx context.Context) ([]Address, error) {
	var queries []Query
	for _, id := range p.in.Spec.StaticIP.IDs {
		queries = append(queries, Query{ID: id})
	}
	for _, addr := range p.in.Spec.StaticIP.Addresses {
		queries = append(queries, Query{Addr: addr})
	}
	if len(queries) != len(p.needs.Addresses) {
		return nil, fmt.Errorf("staticIP is %w: it names %d addresses, and %s needs %d for this spec", ErrInvalid, len(queries), p.traits().Name, len(p.needs.Addresses))
	}
	given := make([]Address, len(queries))
	err := each(queries, func(i int, q Query) error {
		found, err := p.provider.Addresses.FindAddresses(ctx, q)
		switch name := cmp.Or(q.ID, q.Addr.String()); {
		case err != nil:
			return fmt.Errorf("find address %s: %w", name, err)
		case len(found) == 0:
			return fmt.Errorf("address %s: %w where the provider looks; reserve it there first, or let lbkit reserve one", name, ErrNotFound)
		}
		given[i] = found[max(0, slices.IndexFunc(found, func(a Address) bool { return a.Unfit == "" && a.Scope == p.in.Spec.Scope }))]
		return nil
	})
	if err != nil {
		return nil, err
	}
	var ordered []Address
	for _, need := range p.needs.Addresses {
		i := max(0, slices.IndexFunc(given, func(a Address) bool { return familyOf(a.Addr) == need.Family }))
		ordered = append(ordered, given[i])
		given = slices.Delete(given, i, i+1)
	}
	return ordered, nil
}

func (p *pass) checkFit(a Address, need AddressRequest) error {
	name := cmp.Or(a.Name, a.ID)
	switch {
	case a.Unfit != "":
		return fmt.Errorf("address %s is %w for %s: %s", name, ErrInvalid, p.traits().Name, a.Unfit)
	case !a.Addr.IsValid():
		return fmt.Errorf("address %s is still being allocated: %w", name, ErrTransient)
	case a.Scope != p.in.Spec.Scope:
		return fmt.Errorf("address %s is %w for scope %s: it is %s; choose another", name, ErrInvalid, p.in.Spec.Scope, a.Scope)
	case need.Family != "" && familyOf(a.Addr) != need.Family:
		return fmt.Errorf("address %s is %w where %s is needed: it is %s; choose another, or change ipFamilies", name, ErrInvalid, need.Family, a.Addr)
	}
	return nil
}

func (p *pass) planReservation(i int) {
	request, slot := p.needs.Addresses[i], &p.in.Prepared.Addresses[i]
	request.Scope, request.Mark, request.Label = p.in.Spec.Scope, p.mark, p.in.Spec.label()
	change := Change{Action: ActionCreate, Kind: KindAddress, Name: request.Name}
	if request.Label != "" {
		slot.Label, slot.FQDN = request.Label, PendingID
		change.Edits = []Edit{{Field: "label", To: request.Label}}
	}
	p.addressSteps = append(p.addressSteps, step{change, func(ctx context.Context) error {
		made, err := p.provider.Addresses.ReserveAddress(ctx, request)
		if err != nil {
			return err
		}
		// Another caller may have done the same. Both then choose alike.
		found, err := p.addressesNamed(ctx, request.Name)
		if err != nil {
			return err
		}
		if *slot, _, err = choose(append([]Address{made}, found...), request.Mark, KindAddress, nil); err != nil {
			return err
		}
		if slot.Label != request.Label && request.Label != "" {
			return fmt.Errorf("another caller reserved it first, under another label: %w", ErrTransient)
		}
		return p.checkFit(*slot, request)
	}})
}

func (p *pass) planLabel(i int) {
	dns, slot := p.in.Spec.DNS, &p.in.Prepared.Addresses[i]
	labeler, ok := p.provider.Addresses.(Labeler)
	if !ok || dns == nil || dns.Label == nil || *dns.Label == slot.Label {
		return
	}
	request := LabelRequest{Address: *slot, Label: *dns.Label}
	edit := Edit{Field: "label", From: slot.Label, To: request.Label}
	if slot.Label != "" {
		edit.Impact = ChangesAddress
	}
	// Knowing the new name now lets a certificate be refused while the old name still works.
	switch domain, known := strings.CutPrefix(slot.FQDN, slot.Label+"."); {
	case request.Label == "":
		slot.FQDN = ""
	case known:
		slot.FQDN = request.Label + "." + domain
	default:
		slot.FQDN = PendingID
	}
	slot.Label = request.Label
	change := Change{Action: ActionUpdate, Kind: KindAddress, Name: cmp.Or(slot.Name, slot.ID), Impact: edit.Impact, Edits: []Edit{edit}}
	p.addressSteps = append(p.addressSteps, step{change, func(ctx context.Context) (err error) {
		*slot, err = labeler.LabelAddress(ctx, request)
		return err
	}})
}

// checkHolders refuses an attached address that another Service holds.
func (p *pass) checkHolders(ctx context.Context) error {
	var ours []string
	if b := p.in.Prepared.Balancer; b != nil && b.ID != PendingID {
		ours = b.AddressIDs
	}
	taken := slices.DeleteFunc(slices.Clone(p.in.Prepared.Addresses), func(a Address) bool {
		return !a.InUse || p.requested(a) || slices.Contains(ours, a.ID) || slices.Contains(readReport(p.front).endpoints.Addrs(), a.Addr)
	})
	if len(taken) == 0 {
		return nil
	}
	services, err := p.kube.Typed.CoreV1().Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if errors.Is(kubeError(err), ErrPermission) {
		services, err = p.kube.Typed.CoreV1().Services(p.in.Spec.Namespace).List(ctx, metav1.ListOptions{})
	}
	if err = kubeError(err); errors.Is(err, ErrPermission) {
		services = &corev1.ServiceList{}
	} else if err != nil {
		return fmt.Errorf("list Services to see which holds %s: %w", taken[0].Addr, err)
	}
	for _, a := range taken {
		known := false
		for i := range services.Items {
			svc := &services.Items[i]
			if svc.Namespace == p.in.Spec.Namespace && svc.Name == p.in.Spec.Name || !holds(svc, a) {
				continue
			}
			known = true
			if !p.traits().SharesAddresses || slices.ContainsFunc(p.in.Spec.Ports, func(port Port) bool { return findPort(svc.Spec.Ports, port.key()) >= 0 }) {
				return fmt.Errorf("address %s is %w: Service %s/%s holds it; take it off that Service first, or choose another", a.Addr, ErrInUse, svc.Namespace, svc.Name)
			}
		}
		if !known {
			p.note(NoteUnchecked, "address %s is attached to something else; the controller cannot take it until that lets go", a.Addr)
		}
	}
	return nil
}

func holds(svc *corev1.Service, a Address) bool {
	if slices.Contains(readReport(svc).endpoints.Addrs(), a.Addr) || slices.Contains(readRequest(svc).Addrs, a.Addr) {
		return true
	}
	for _, value := range svc.Annotations {
		if slices.Contains(strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' }), a.ID) {
			return true
		}
	}
	return false
}

// releaseDoubles releases what a race or a lost reply reserved twice. It runs only
// once the chosen addresses are attached, when every caller agrees on them.
func (p *pass) releaseDoubles(ctx context.Context) error {
	if !p.doubled && !p.triedReserve {
		return nil
	}
	return each(p.in.Prepared.Addresses, func(_ int, kept Address) error {
		found, err := p.addressesNamed(ctx, kept.Name)
		if err != nil {
			return err
		}
		return each(found, func(_ int, a Address) error {
			if a.ID == kept.ID || a.Mark != p.mark || a.InUse {
				return nil
			}
			return p.releaseAddress(ctx, a)
		})
	})
}

func (c *call) releaseAddress(ctx context.Context, a Address) error {
	change := Change{Action: ActionDelete, Kind: KindAddress, Name: fmt.Sprintf("%s (%s)", a.Name, a.Addr)}
	return c.write(ctx, change, func() error { return c.provider.Addresses.ReleaseAddress(ctx, a) })
}

// findLabel returns the name of an address that the controller allocated and
// labelled itself, or "" if it has not done so yet.
func (p *pass) findLabel(ctx context.Context, addrs []netip.Addr) (string, error) {
	for _, addr := range addrs {
		found, err := p.provider.Addresses.FindAddresses(ctx, Query{Addr: addr})
		if err != nil {
			return "", fmt.Errorf("find address %s: %w", addr, err)
		}
		if i := slices.IndexFunc(found, func(a Address) bool { return a.Label == p.in.Spec.label() }); i >= 0 {
			return found[i].FQDN, nil
		}
	}
	return "", nil
}
