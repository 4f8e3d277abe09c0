package expose

import (
	"context"
	"slices"

	"github.com/lbkit/lbkit/internal/pace"
	"github.com/lbkit/lbkit/internal/sharedread"
)

// sharedReads holds the cloud's recent answers, for Options.SharedReads. They are
// given only while a Reconcile first plans, and are good for one conclusion alone:
// that there is nothing to do.
type sharedReads struct {
	addresses    sharedread.Cache[Query, Address]
	balancers    sharedread.Cache[Query, Balancer]
	certificates sharedread.Cache[Query, Certificate]
	// A name's key has the mark of the exposure that asks.
	names sharedread.Cache[NameQuery, Name]
}

// planCheaply is plan from the Kubernetes cache and the shared reads, where the
// caller has allowed them. It sets c.stale if the plan rests on a shared read.
func (c *call) planCheaply(ctx context.Context, spec Spec) (plan, error) {
	if c.opts.SharedReads == 0 || !pace.Hurried(ctx) {
		return c.plan(ctx, spec, c.opts.Cache != nil)
	}
	pass := &sharedread.Pass{Now: c.opts.Clock.Now, Bound: c.opts.SharedReads, Changed: c.trace(nil).outdated}
	p, err := c.plan(sharedread.With(ctx, pass), spec, c.opts.Cache != nil)
	c.stale = pass.Used.Load()
	return p, err
}

// outdate keeps what has been read until now from being shared with the call's exposure.
func (c *call) outdate() {
	c.trace(func(t *trace) { t.outdated = c.opts.Clock.Now() })
}

// awaitsCloud reports whether what a status waits for may show in a shared read.
func awaitsCloud(s Status) bool {
	elsewhere := []Reason{ReasonNoAddress, ReasonControllerError, ReasonNamePending, ReasonUnhealthy, ReasonUnresolvable, ReasonUnreachable}
	return !s.Ready && !slices.Contains(elsewhere, s.Reason)
}

// lookUp runs a query, or answers it from a listing of all that the owner has.
func lookUp[T owned](ctx context.Context, c *call, cache *sharedread.Cache[Query, T], find func(context.Context, Query) ([]T, error), q Query) ([]T, error) {
	return cache.Get(ctx, q, find, func(ctx context.Context) (map[Query][]T, error) {
		all, err := find(ctx, Query{Mark: Mark{Owner: c.opts.Owner}})
		answers := map[Query][]T{}
		for _, item := range all {
			r := item.resource()
			for _, key := range []Query{{ID: r.ID}, {Name: r.Name}, {Mark: r.Mark}} {
				answers[key] = append(answers[key], item)
			}
		}
		return answers, err
	})
}

// lookUpNames is lookUp for names.
func (c *call) lookUpNames(ctx context.Context, queries []NameQuery) ([][]Name, []error) {
	return c.shared.names.GetEach(ctx, withMark(queries, c.subject), func(ctx context.Context, keys []NameQuery) ([][]Name, []error) {
		return c.findNames(ctx, withMark(keys, Mark{}))
	}, c.listNames)
}

func withMark(queries []NameQuery, mark Mark) []NameQuery {
	queries = slices.Clone(queries)
	for i := range queries {
		queries[i].Mark = mark
	}
	return queries
}

// listNames takes a name to be in the zone where its exposure wrote it. That does not
// say which zone to choose where one exposure has it in two.
func (c *call) listNames(ctx context.Context) (map[NameQuery][]Name, error) {
	all, err := c.provider.Records.FindNames(ctx, NameQuery{Mark: Mark{Owner: c.opts.Owner}})
	answers := map[NameQuery][]Name{}
	for _, name := range all {
		for _, mark := range name.marks() {
			for _, key := range withMark(nameQueries([]string{name.Name}, Public, Internal), mark) {
				if _, twice := answers[key]; twice {
					answers[key] = nil
				} else {
					answers[key] = []Name{name}
				}
			}
		}
	}
	return answers, err
}
