package expose

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// findBalancer returns the load balancer that the controller is to adopt, or nil.
func (p *pass) findBalancer(ctx context.Context) (*Balancer, error) {
	if p.needs.Balancer == "" {
		return nil, nil
	}
	found, err := p.provider.Balancers.FindBalancers(ctx, Query{Name: p.needs.Balancer})
	if err != nil {
		return nil, fmt.Errorf("find load balancer %s: %w", p.needs.Balancer, err)
	}
	live, exists, err := choose(found, p.mark, KindBalancer, nil)
	if !exists {
		return nil, err
	}
	return &live, nil
}

func (p *pass) planBalancer(live *Balancer) []step {
	change := Change{Action: ActionUpdate, Kind: KindBalancer, Name: p.needs.Balancer}
	switch ids := idsOf(p.in.Prepared.Addresses); {
	case change.Name == "":
		return nil
	case live == nil:
		change.Action = ActionCreate
		p.in.Prepared.Balancer = &Balancer{Resource: Resource{ID: PendingID, Name: change.Name, Mark: p.mark}}
		return []step{{change, p.ensureBalancer}}
	case live.Scope != "" && live.Scope != p.in.Spec.Scope:
		// It outlives its Service, so there may be no edit of one to show this.
		change.Impact = NeedsRecreate
		change.Edits = []Edit{{Field: "scope", From: string(live.Scope), To: string(p.in.Spec.Scope), Impact: NeedsRecreate}}
	case !containsAll(live.AddressIDs, ids):
		change.Impact = NeedsRecreate
		change.Edits = []Edit{{Field: "addresses", From: strings.Join(live.AddressIDs, ","), To: strings.Join(ids, ","), Impact: NeedsRecreate}}
	}
	p.setBalancer(*live)
	if change.Impact == InPlace && !live.Unfinished {
		return nil
	}
	return []step{{change, p.ensureBalancer}}
}

func (p *pass) ensureBalancer(ctx context.Context) error {
	request := BalancerRequest{Name: p.needs.Balancer, Mark: p.mark, Scope: p.in.Spec.Scope, Addresses: p.in.Prepared.Addresses}
	made, err := p.provider.Balancers.EnsureBalancer(ctx, request)
	switch {
	case err != nil:
		return err
	case made.Mark != request.Mark:
		return notOwned("it", made.Mark, "delete that load balancer, or expose under another name")
	case !containsAll(made.AddressIDs, idsOf(p.in.Prepared.Addresses)) || made.Scope != "" && made.Scope != request.Scope:
		return fmt.Errorf("another caller created it first, with another scope or other addresses: %w", ErrTransient)
	}
	p.setBalancer(made)
	return nil
}

// setBalancer keeps only the addresses that the Service's status will show. A
// private one is left out, because it comes only when the controller adopts.
func (p *pass) setBalancer(b Balancer) {
	families := p.in.Spec.IPFamilies
	if len(families) == 0 {
		families = []corev1.IPFamily{corev1.IPv4Protocol}
	}
	b.Addrs = slices.DeleteFunc(slices.Clone(b.Addrs), func(a netip.Addr) bool {
		return p.in.Spec.Scope != Public || !slices.Contains(families, familyOf(a))
	})
	p.in.Prepared.Balancer = &b
}
