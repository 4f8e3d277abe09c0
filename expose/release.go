package expose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func (d *remover) removeBalancers(ctx context.Context, svc *corev1.Service) error {
	if d.provider.Balancers == nil {
		return nil
	}
	found, err := d.provider.Balancers.FindBalancers(ctx, Query{Mark: d.mark})
	if err != nil {
		return fmt.Errorf("find load balancers: %w", err)
	}
	if found = marked(found, d.mark); len(found) > 0 {
		installed, err := d.seeInstalled(ctx)
		if svc = cmp.Or(installed, svc); err != nil {
			return err
		}
	}
	for _, b := range found {
		if svc != nil && (!ours(svc, d.mark) || d.withdraws(svc)) && svc.Spec.Type == corev1.ServiceTypeLoadBalancer {
			return d.wait("for %s, which uses load balancer %s, to be uninstalled", frontKey(KindService, svc.Namespace, svc.Name), b.Name)
		}
		if d.servesElsewhere(b) {
			return d.wait("for load balancer %s to lose its healthy backends; no Service here has it, so they may be another cluster's with the same owner", b.Name)
		}
		st, notes := planBalancerRemoval(b, d.release)
		if _, err := d.execute(ctx, st); err != nil {
			return err
		}
		d.addNotes(notes...)
	}
	return nil
}

// removeAttachments deletes the certificates and addresses that are free, and
// waits for the rest.
func (d *remover) removeAttachments(ctx context.Context) error {
	var certificates, addresses []string
	err := together(
		func() (err error) { certificates, err = d.removeCertificates(ctx); return err },
		func() (err error) { addresses, err = d.removeAddresses(ctx); return err },
	)
	if held := append(certificates, addresses...); err == nil && len(held) > 0 {
		return d.wait("for %s to be detached", strings.Join(held, " and "))
	}
	return err
}

func (d *remover) removeCertificates(ctx context.Context) (held []string, err error) {
	if d.provider.Certificates == nil {
		return nil, nil
	}
	found, err := search(ctx, d.provider.Certificates.FindCertificates, d.mark, &d.certificateIDs, byID(d.inv.Certificates))
	if err = d.optional(err, "certificates", len(d.inv.Certificates) > 0); err != nil {
		return nil, err
	}
	d.addNotes(keptValidation(found)...)
	return removeFree(ctx, d.call, found, discardStep)
}

func (d *remover) removeAddresses(ctx context.Context) (held []string, err error) {
	if d.provider.Addresses == nil {
		return nil, nil
	}
	var listed []Query
	for _, name := range d.inv.Addresses {
		listed = append(listed, Query{Name: name})
	}
	found, err := search(ctx, d.provider.Addresses.FindAddresses, d.mark, &d.addressIDs, listed)
	if !d.release {
		return nil, d.noteKept(found, err)
	}
	if err != nil {
		return nil, fmt.Errorf("find addresses: %w", err)
	}
	switch address, holder, err := d.holder(ctx, found); {
	case err != nil:
		return nil, err
	case holder != "":
		return []string{fmt.Sprintf("address %s, which %s asks for,", address.Name, holder)}, nil
	}
	return removeFree(ctx, d.call, found, releaseStep)
}

func (d *remover) noteKept(found []Address, err error) error {
	names := d.inv.Addresses
	for _, a := range found {
		names = union(names, []string{a.Name})
	}
	if len(names) > 0 {
		d.note(NoteKept, "address %s is kept and billed; delete with release to give it up", strings.Join(names, ", "))
	}
	if err != nil && ifTransient(err) == nil && !errors.Is(err, ErrPermission) { // Nothing is to be released.
		d.note(NoteUnchecked, "addresses could not be searched, so some may be kept and billed: %v", err)
		return nil
	}
	return d.optional(err, "addresses", false)
}

// holder returns one of the addresses that another Service asks for, and names that
// Service. The cloud may show the address as free while it waits for its controller.
func (d *remover) holder(ctx context.Context, addresses []Address) (Address, string, error) {
	if !slices.ContainsFunc(addresses, func(a Address) bool { return !a.InUse || d.traits().SharesAddresses }) {
		return Address{}, "", nil
	}
	services, err := d.services(ctx, d.mark.Namespace)
	for _, svc := range holdersOf(services, d.mark, addresses...) {
		if i := slices.IndexFunc(addresses, func(a Address) bool { return asksFor(svc, a) }); i >= 0 {
			return addresses[i], "Service " + svc.Namespace + "/" + svc.Name, err
		}
	}
	return Address{}, "", err
}

// search returns what bears the mark. The inventory is not enough, because a call
// may have died between making a thing and listing it; nor is the search, which
// can lag. It is made once, and later rounds ask for what it found by ID.
func search[T owned](ctx context.Context, find func(context.Context, Query) ([]T, error), mark Mark, known *[]string, listed []Query) ([]T, error) {
	var found []T
	var err error
	if *known == nil {
		if found, err = find(ctx, Query{Mark: mark}); err != nil {
			return nil, err
		}
	}
	for _, q := range union(byID(*known), listed) {
		if slices.ContainsFunc(found, func(item T) bool { return q.Selects(item.resource()) }) {
			continue
		}
		more, err := find(ctx, q)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	found = marked(found, mark)
	*known = idsOf(found)
	return found, nil
}

func byID(ids []string) []Query {
	queries := make([]Query, len(ids))
	for i, id := range ids {
		queries[i].ID = id
	}
	return queries
}

// removeFree removes what is not in use, and names the rest.
func removeFree[T owned](ctx context.Context, c *call, items []T, plan func(T) step) (held []string, _ error) {
	steps := make([]step, len(items))
	for i, item := range items {
		steps[i] = plan(item)
	}
	outcomes, err := c.execute(ctx, steps...)
	for i, o := range outcomes {
		if o.held {
			r := items[i].resource()
			if r.UsedBy != "" {
				r.Name += " (on " + r.UsedBy + ")"
			}
			held = append(held, fmt.Sprintf("%s %s", steps[i].Kind, r.Name))
		}
	}
	return held, err
}
