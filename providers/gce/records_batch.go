package gce

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/dns/v1"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/namebatch"
)

// batches is what lets names share requests.
type batches struct {
	writes  *namebatch.Queue[expose.NameChange, string]
	pending *namebatch.Pending
}

func (r records) newBatches() batches {
	writer := namebatch.Writer{
		// A project's quotas for one change may be as low as this.
		Limit: namebatch.Size{Records: 100, Characters: 10000}, Measure: measure, Send: r.send,
		Refused: func(err error) bool {
			return isLostRace(err) || isNotFound(err) || hasReason(err, "cnameResourceRecordSetConflict", "quotaExceeded") ||
				errors.Is(err, expose.ErrInvalid) || errors.Is(err, expose.ErrPermission) // An IAM condition can allow some names and not others.
		},
		Current: func(ctx context.Context, id string, names []string) (namebatch.View, error) {
			return r.whole(ctx, zone{ID: id}, len(names)/4)
		},
	}
	return batches{namebatch.NewQueue(r.retry.budget, writer.Submit), namebatch.NewPending(r.isDone, r.retry.Pause)}
}

// FindEachName implements expose.BatchFinder.
func (r records) FindEachName(ctx context.Context, queries []expose.NameQuery) ([]expose.Name, []error) {
	return namebatch.Finder{One: r.FindNames, Zones: r.all, Whole: r.whole}.FindEachName(ctx, queries)
}

// whole reads a zone, or returns nil if it has more pages than that.
func (r records) whole(ctx context.Context, z zone, pages int) (namebatch.View, error) {
	found, err := r.sets(ctx, z, "", max(pages, 1))
	if err != nil || found == nil {
		return nil, err
	}
	return func(name string) expose.Name { return found.name(z, name) }, nil
}

func (r records) ChangeName(ctx context.Context, c expose.NameChange) error {
	return r.pending.Change(ctx, c, r.SubmitNames, 0)
}

// SubmitNames implements expose.BatchChanger. Calls that come together share their requests.
func (r records) SubmitNames(ctx context.Context, changes []expose.NameChange) ([]string, []error) {
	return r.writes.Do(ctx, changes)
}

// Propagating implements expose.BatchChanger. A token is a zone and a change's ID.
func (r records) Propagating(ctx context.Context, token string) (time.Duration, error) {
	return r.pending.Propagating(ctx, token)
}

func measure(c expose.NameChange) (size namebatch.Size, _ error) {
	change, err := changeFor(c)
	if err != nil {
		return size, fmt.Errorf("change %s in zone %s: %w", c.Name.Name, c.Name.Zone, err)
	}
	if change != nil {
		for _, set := range slices.Concat(change.Deletions, change.Additions) {
			size.Add(set.Rrdatas...)
		}
	}
	return size, nil
}

func (r records) send(ctx context.Context, all []expose.NameChange) (pending string, _ error) {
	first, batch := all[0], &dns.Change{}
	what := fmt.Sprintf("change %s in zone %s", first.Name.Name, first.Name.Zone)
	if len(all) > 1 {
		what = fmt.Sprintf("change %d names in zone %s", len(all), first.Name.Zone)
	}
	for _, c := range all {
		change, _ := changeFor(c) // measure has checked it
		batch.Deletions, batch.Additions = append(batch.Deletions, change.Deletions...), append(batch.Additions, change.Additions...)
	}
	made, err := call(ctx, r.retry, what, request(r.api.Changes.Create(r.project, first.Name.Zone, batch)))
	switch {
	case hasReason(err, "cnameResourceRecordSetConflict") && slices.ContainsFunc(first.Sets, func(s expose.RecordSet) bool { return s.Type == "CNAME" }):
		return "", fmt.Errorf("a CNAME cannot share its name with records %w; remove those, or choose another name: %w", expose.ErrNotOwned, err)
	case isNotFound(err), hasReason(err, "cnameResourceRecordSetConflict"):
		return "", lostRace(what, err)
	case err != nil || made.Status != "pending":
		return "", err
	}
	return first.Name.Zone + "/" + made.Id, nil
}

func (r records) isDone(ctx context.Context, token string) (bool, error) {
	zoneID, id, ok := strings.Cut(token, "/")
	if !ok {
		return true, nil
	}
	change, err := call(ctx, r.retry, "wait for change "+id+" in zone "+zoneID, request(r.api.Changes.Get(r.project, zoneID, id)))
	if isNotFound(err) {
		return true, nil
	}
	return err == nil && change.Status != "pending", err
}
