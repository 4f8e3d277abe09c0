package expose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// removeBalancers deletes the load balancers that lbkit made. One that holds static
// addresses is parked instead while they are kept, because a cloud may drop an
// address together with its load balancer.
func (d *remover) removeBalancers(ctx context.Context, svc *corev1.Service) error {
	if d.provider.Balancers == nil {
		return nil
	}
	found, err := d.provider.Balancers.FindBalancers(ctx, Query{Mark: d.mark})
	if err != nil {
		return fmt.Errorf("find load balancers: %w", err)
	}
	for _, b := range marked(found, d.mark) {
		if svc != nil && (!d.ours(svc, d.mark) || d.withdraws(svc)) && svc.Spec.Type == corev1.ServiceTypeLoadBalancer {
			return d.wait("for %s, which uses load balancer %s, to be uninstalled", d.serviceKey(), b.Name)
		}
		if b.Pinned && !d.release {
			if err := d.provider.Balancers.ParkBalancer(ctx, b); err != nil {
				return fmt.Errorf("park load balancer %s: %w", b.Name, err)
			}
			d.note(NoteKept, "load balancer %s is kept, idle but billed, to hold its addresses; delete with release to remove it", b.Name)
			continue
		}
		change := Change{Action: ActionDelete, Kind: KindBalancer, Name: b.Name}
		if err := d.write(ctx, change, func() error { return d.provider.Balancers.DeleteBalancer(ctx, b) }); err != nil {
			return err
		}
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
	return removeFree(ctx, KindCertificate, found, d.deleteCertificate)
}

func (d *remover) removeAddresses(ctx context.Context) (held []string, err error) {
	if !d.release {
		if len(d.inv.Addresses) > 0 {
			d.note(NoteKept, "address %s is kept and billed; delete with release to give it up", strings.Join(d.inv.Addresses, ", "))
		}
		return nil, nil
	}
	if d.provider.Addresses == nil {
		return nil, nil
	}
	var listed []Query
	for _, name := range d.inv.Addresses {
		listed = append(listed, Query{Name: name})
	}
	found, err := search(ctx, d.provider.Addresses.FindAddresses, d.mark, &d.addressIDs, listed)
	if err != nil {
		return nil, fmt.Errorf("find addresses: %w", err)
	}
	return removeFree(ctx, KindAddress, found, d.releaseAddress)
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

func idsOf[T owned](items []T) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.resource().ID
	}
	return ids
}

// removeFree removes what is not in use, and names the rest.
func removeFree[T owned](ctx context.Context, kind Kind, items []T, remove func(context.Context, T) error) ([]string, error) {
	held := make([]string, len(items))
	err := each(items, func(i int, item T) error {
		r, err := item.resource(), ErrInUse
		if !r.InUse {
			err = remove(ctx, item)
		}
		if errors.Is(err, ErrInUse) {
			held[i] = fmt.Sprintf("%s %s", kind, r.Name)
			return nil
		}
		return err
	})
	return without(held, []string{""}), err
}

// marked returns the items that bear the mark. Nothing is deleted on an adapter's
// word alone.
func marked[T owned](items []T, mark Mark) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return item.resource().Mark != mark })
}
