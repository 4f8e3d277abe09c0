package exposetest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lbkit/lbkit/expose"
)

// kind is an adapter for named, marked resources of type T. The cases here
// hold for addresses, certificates and balancers alike.
type kind[T any] struct {
	find     func(context.Context, expose.Query) ([]T, error)
	create   func(ctx context.Context, name string, mark expose.Mark) (T, error)
	remove   func(context.Context, T) error
	resource func(T) expose.Resource
}

func (k kind[T]) cases(own ...testCase) []testCase {
	all := slices.Concat([]testCase{
		{"create", k.testCreate},
		{"repeat", k.testRepeat},
		{"drift", k.testDrift},
		{"foreign resource", k.testForeign},
		{"borrow", k.testBorrow},
		{"list by mark across pages", k.testList},
		{"delete twice", k.testDeleteTwice},
	}, refusalCases(k.refusedCalls), own)
	for i, c := range all {
		all[i].run = func(t *trial) {
			k.sweepLater(t)
			c.run(t)
		}
	}
	return all
}

func (k kind[T]) sweepLater(t *trial) {
	t.sweepLater(func(owner expose.Mark) error {
		found, err := k.find(t.ctx, expose.Query{Mark: owner})
		if errors.Is(err, expose.ErrUnsupported) {
			return nil
		}
		for _, item := range found {
			// The adapter is under test: its filter alone must not decide what is deleted.
			if k.resource(item).Mark.Owner == owner.Owner {
				err = errors.Join(err, k.remove(t.ctx, item))
			}
		}
		return err
	})
}

// track has item removed at the end, even if no listing by mark shows it.
func (k kind[T]) track(t *trial, item T) {
	t.Cleanup(func() {
		found, _ := k.find(t.ctx, expose.Query{ID: k.resource(item).ID}) // the sweep reports what fails
		for _, live := range found {
			if k.resource(live).ID == k.resource(item).ID {
				_ = k.remove(t.ctx, live)
			}
		}
	})
}

// make creates a resource and returns it as a lookup then shows it.
func (k kind[T]) make(t *trial, suffix string, mark expose.Mark) T {
	t.Helper()
	var item T
	err := t.retry(func() (err error) {
		item, err = k.create(t.ctx, t.name(suffix), mark)
		return err
	})
	if errors.Is(err, expose.ErrUnsupported) {
		t.Skipf("the adapter only looks up: %v", err)
	}
	r := k.resource(item)
	if err != nil || r.ID == "" {
		t.Fatalf("create %q: ID %q, error %v", t.name(suffix), r.ID, err)
	}
	if r.Name != t.name(suffix) {
		t.Fatalf("create %q returned a resource named %q", t.name(suffix), r.Name)
	}
	k.track(t, item)
	t.equal("mark of a new resource", r.Mark, mark)
	return k.expect(t, expose.Query{ID: r.ID}, item)[0]
}

// expect waits until the query finds exactly these, by ID, name and mark.
func (k kind[T]) expect(t *trial, q expose.Query, want ...T) (found []T) {
	t.Helper()
	t.eventually(func() (err error) {
		if found, err = k.find(t.ctx, q); err != nil {
			return fmt.Errorf("find %+v: %w", q, err)
		}
		return differs(fmt.Sprintf("find %+v", q), k.identities(found), k.identities(want))
	})
	return found
}

func (k kind[T]) identities(items []T) []string {
	var all []string
	for _, item := range items {
		r := k.resource(item)
		all = append(all, fmt.Sprintf("%s %s (%s)", r.ID, r.Name, r.Mark))
	}
	slices.Sort(all)
	return all
}

func (k kind[T]) delete(t *trial, item T) {
	t.Helper()
	t.must("delete", func() error { return k.remove(t.ctx, item) })
	k.expect(t, expose.Query{ID: k.resource(item).ID})
}

func (k kind[T]) testCreate(t *trial) {
	item := k.make(t, "a", t.ours)
	k.expect(t, expose.Query{Name: t.name("a")}, item)
	k.expect(t, expose.Query{Mark: t.ours}, item)
	k.expect(t, expose.Query{Name: t.name("absent")})
	k.expect(t, expose.Query{Mark: t.theirs})
}

// createAgain creates under a taken name. Whichever of the permitted outcomes
// it has, the first resource must be as it was.
func (k kind[T]) createAgain(t *trial, first T, mark expose.Mark) (second []T) {
	t.Helper()
	was := k.resource(first)
	item, err := k.create(t.ctx, was.Name, mark)
	switch got := k.resource(item); {
	case errors.Is(err, expose.ErrTransient):
	case err != nil:
		t.Fatalf("create under a taken name: %v; want what is there, a second resource or %q", err, expose.ErrTransient)
	case got.ID == was.ID:
		t.equal("mark of the resource that was there", got.Mark, was.Mark)
	default:
		k.track(t, item)
		t.equal("mark of the second resource", got.Mark, mark)
		second = []T{item}
	}
	k.expect(t, expose.Query{Name: was.Name}, append([]T{first}, second...)...)
	return second
}

func (k kind[T]) testRepeat(t *trial) {
	first := k.make(t, "a", t.ours)
	second := k.createAgain(t, first, t.ours)
	k.expect(t, expose.Query{Mark: t.ours}, append(second, first)...)
}

func (k kind[T]) testForeign(t *trial) {
	theirs := k.make(t, "a", t.theirs)
	k.expect(t, expose.Query{Name: t.name("a")}, theirs)
	second := k.createAgain(t, theirs, t.ours)
	k.expect(t, expose.Query{Mark: t.ours}, second...)
	k.expect(t, expose.Query{Mark: t.theirs}, theirs)
}

// testDrift has a resource vanish. No lookup may remember it, and it can be made anew.
func (k kind[T]) testDrift(t *trial) {
	item := k.make(t, "a", t.ours)
	k.expect(t, expose.Query{Name: t.name("a")}, item)
	k.expect(t, expose.Query{Mark: t.ours}, item)
	k.delete(t, item)
	k.expect(t, expose.Query{Name: t.name("a")})
	k.expect(t, expose.Query{Mark: t.ours})
	k.expect(t, expose.Query{Mark: t.ours}, k.make(t, "a", t.ours))
}

func (k kind[T]) testBorrow(t *trial) {
	theirs := k.make(t, "a", t.theirs)
	k.make(t, "b", t.theirs)
	k.expect(t, expose.Query{ID: k.resource(theirs).ID}, theirs)
	k.expect(t, expose.Query{Mark: expose.Mark{Owner: t.ours.Owner}})
}

func (k kind[T]) testList(t *trial) {
	k.make(t, "a", t.theirs)
	b, c, d := k.make(t, "b", t.ours), k.make(t, "c", t.sibling), k.make(t, "d", t.ours)
	t.smallPages()
	k.expect(t, expose.Query{Mark: expose.Mark{Owner: t.ours.Owner}}, b, c, d)
	k.expect(t, expose.Query{Mark: t.ours}, b, d)
	k.expect(t, expose.Query{Name: t.name("d")}, d)
}

func (k kind[T]) testDeleteTwice(t *trial) {
	item, other := k.make(t, "a", t.ours), k.make(t, "b", t.ours)
	k.delete(t, item)
	k.delete(t, item)
	k.expect(t, expose.Query{Mark: t.ours}, other)
}

func (k kind[T]) refusedCalls(t *trial) (map[string]func() error, func()) {
	item := k.make(t, "a", t.ours)
	lookUp := func(q expose.Query) func() error {
		return func() error { _, err := k.find(t.ctx, q); return err }
	}
	return map[string]func() error{
		"find by ID":   lookUp(expose.Query{ID: k.resource(item).ID}),
		"find by name": lookUp(expose.Query{Name: t.name("a")}),
		"find by mark": lookUp(expose.Query{Mark: t.ours}),
		"create":       func() error { _, err := k.create(t.ctx, t.name("b"), t.ours); return err },
		"delete":       func() error { return k.remove(t.ctx, item) },
	}, func() { k.expect(t, expose.Query{Mark: t.ours}, item) }
}
