package expose

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// fewNames is how many names are cheaper to look up one by one than to search for.
const fewNames = 4

// removeListedNames takes the records away while the load balancer still stands.
func (d *remover) removeListedNames(ctx context.Context, svc *corev1.Service) error {
	if d.unpublished || svc == nil && d.front == nil {
		return nil
	}
	_, err := d.removeNames(ctx, !d.inventoryListed || len(d.inv.Names) > fewNames, d.inv.Names)
	d.unpublished = err == nil
	return err
}

// removeLastNames searches once the Service is gone. That finds what no object
// lists, and what a racing call wrote while there still was a Service.
func (d *remover) removeLastNames(ctx context.Context) error {
	if d.spreading.keeps = false; d.searched {
		return nil
	}
	listed := d.inv.Names
	if len(listed) > fewNames {
		listed = nil
	}
	spared, err := d.removeNames(ctx, true, listed)
	if err == nil && spared != "" {
		return d.wait("for %s; no Service here has it, so it may be another cluster's with the same owner", spared)
	}
	d.searched = err == nil
	return err
}

// removeNames removes the listed names and, with search, all that bear the mark. It
// spares those that serve another cluster, and describes the first.
func (d *remover) removeNames(ctx context.Context, search bool, listed []string) (spared string, err error) {
	var names []Name
	if search && d.provider.Records != nil {
		names, err = d.provider.Records.FindNames(ctx, NameQuery{Mark: d.mark})
		if err = d.optional(err, "DNS records", false); err != nil {
			return "", err
		}
	}
	// A search can lag or be forbidden where a name can still be read.
	more, unseen, err := d.namesOf(ctx, d.mark, slices.DeleteFunc(slices.Clone(listed), func(fqdn string) bool {
		return slices.ContainsFunc(names, func(n Name) bool { return n.Name == fqdn })
	}))
	if err != nil {
		return "", err
	}
	if len(unseen) > 0 {
		return "", fmt.Errorf("the zone of %s is %w by this provider, so the record cannot be removed; delete with the Records that wrote it, %s",
			someOf(unseen), ErrNotFound, forgetNames)
	}
	if len(names) > 0 && d.front == nil {
		if _, err := d.seeInstalled(ctx); err != nil {
			return "", err
		}
	}
	var ours []Name
	serves := map[string]string{} // Many names lead to the same place, and asking about it is dear.
	for _, name := range append(names, more...) {
		var place string
		for _, set := range ownSets(name, d.mark) {
			place += set.describe()
		}
		if _, asked := serves[place]; !asked {
			if serves[place], err = d.elsewhere(ctx, name); err != nil {
				return "", fmt.Errorf("see what %s serves: %w", name.Name, err)
			}
		}
		if at := serves[place]; at == "" {
			ours = append(ours, name)
		} else {
			spared = cmp.Or(spared, fmt.Sprintf("the load balancer at %s, to which %s leads, to go", at, name.Name))
		}
	}
	_, err = d.execute(ctx, planNameRemoval(ours, d.mark, InPlace)...)
	return spared, err
}

// forgetNames is the way out where a listed name's zone no longer exists.
const forgetNames = "or, if the zone is gone, remove the annotation " + keyInventory + " from the Service"
