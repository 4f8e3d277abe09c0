package exposetest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lbkit/lbkit/expose"
)

// Harness gives [Conformance] a provider to test. Against a real account, set
// only Provider, Domain and Lag.
type Harness struct {
	Provider expose.Provider
	// Domain is a public zone in which the suite may create names. It is
	// required if the provider has Records.
	Domain string
	// Lag is the longest that a read may trail a write.
	Lag time.Duration

	// Throttle and Deny make the cloud refuse every request, as too many or as
	// not permitted, until stop is called. Without one, its cases are skipped.
	Throttle, Deny func() (stop func())
	// SetPageSize caps the pages of the cloud's listings; zero restores them.
	// Without it, the listing cases run on whatever pages the cloud serves.
	SetPageSize func(int)
}

// Conformance tests each of Target, Addresses, Records, Certificates and
// Balancers that the provider has, in subtests such as "Addresses/create". Later
// releases may add cases for what the contracts already promise.
//
// It creates real resources, up to four of a kind at a time, under fresh owners
// that start with "lbkit-test-". Each subtest removes its own, also when it
// fails, and reports what it could not remove. It changes nothing else.
func Conformance(t *testing.T, h Harness) {
	t.Helper()
	all := cases(h.Provider)
	if len(all) == 0 {
		t.Fatal("the provider has no Target and no adapter that writes, so there is nothing to test")
	}
	if h.Provider.Records != nil && h.Domain == "" {
		t.Fatal("the provider has Records, so the Harness needs a Domain")
	}
	for _, c := range all {
		t.Run(c.name, func(t *testing.T) { c.run(newTrial(t, h)) })
	}
}

type testCase struct {
	name string
	run  func(*trial)
}

func cases(p expose.Provider) []testCase {
	var all []testCase
	add := func(adapter string, cases ...testCase) {
		for _, c := range cases {
			all = append(all, testCase{adapter + "/" + c.name, c.run})
		}
	}
	if p.Target != nil {
		add("Target", targetCases()...)
	}
	if p.Addresses != nil {
		add("Addresses", addressCases(p.Addresses)...)
	}
	if p.Records != nil {
		add("Records", recordCases()...)
	}
	if p.Certificates != nil {
		add("Certificates", certificateCases(p.Certificates)...)
	}
	if p.Balancers != nil {
		add("Balancers", balancerCases(p)...)
	}
	return all
}

// trial is one run of one case.
type trial struct {
	testing.TB
	Harness
	ctx context.Context
	// ours and sibling are two exposures of one owner; theirs is another owner's.
	ours, sibling, theirs expose.Mark
}

const (
	caseTimeout = 10 * time.Minute
	attempts    = 5
)

func newTrial(t testing.TB, h Harness) *trial {
	// Not t.Context, which ends before the clean-up runs.
	ctx, cancel := context.WithTimeout(context.Background(), caseTimeout)
	t.Cleanup(cancel)
	owner := "lbkit-test-" + strings.ToLower(rand.Text()[:8])
	return &trial{
		TB: t, Harness: h, ctx: ctx,
		ours:    expose.Mark{Owner: owner, Namespace: "shop", Name: "api"},
		sibling: expose.Mark{Owner: owner, Namespace: "shop", Name: "api-two"},
		theirs:  expose.Mark{Owner: owner + "-other", Namespace: "shop", Name: "api"},
	}
}

// name returns a resource name that no other run uses.
func (t *trial) name(suffix string) string { return t.ours.Owner + "-" + suffix }

func (t *trial) owners() []expose.Mark {
	return []expose.Mark{{Owner: t.ours.Owner}, {Owner: t.theirs.Owner}}
}

// retry repeats a call that fails for the moment, as package expose would.
func (t *trial) retry(call func() error) error {
	err := call()
	for n := 1; n < attempts && errors.Is(err, expose.ErrTransient); n++ {
		time.Sleep(t.Lag / attempts)
		err = call()
	}
	return err
}

func (t *trial) must(what string, call func() error) {
	t.Helper()
	if err := t.retry(call); err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

// within gives a check the time that reads may lag.
func (t *trial) within(check func() error) error {
	deadline := time.Now().Add(t.Lag)
	for {
		err := t.retry(check)
		if err == nil || !time.Now().Before(deadline) {
			return err
		}
		time.Sleep(min(t.Lag/20, time.Second))
	}
}

func (t *trial) eventually(check func() error) {
	t.Helper()
	if err := t.within(check); err != nil {
		t.Fatalf("%v", err)
	}
}

// sweepLater has what sweep finds for each owner removed when the case ends.
func (t *trial) sweepLater(sweep func(owner expose.Mark) error) {
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), caseTimeout)
		defer cancel()
		t.ctx = ctx
		for _, owner := range t.owners() {
			if err := t.within(func() error { return sweep(owner) }); err != nil {
				t.Errorf("clean-up failed; remove what is marked with owner %q: %v", owner.Owner, err)
			}
		}
	})
}

// smallPages makes three resources span two pages, if the harness can.
func (t *trial) smallPages() {
	if t.SetPageSize != nil {
		t.SetPageSize(2)
		t.Cleanup(func() { t.SetPageSize(0) })
	}
}

// refusal is a way in which the cloud turns every call down.
type refusal struct {
	name       string
	hook       func(Harness) func() func()
	want, shun error
}

// refusalCases checks, for each refusal, the calls that prepare returns: they
// must fail with the right error, and verify must then find nothing changed.
func refusalCases(prepare func(*trial) (calls map[string]func() error, verify func())) []testCase {
	var all []testCase
	for _, r := range []refusal{
		{"throttling", func(h Harness) func() func() { return h.Throttle }, expose.ErrTransient, expose.ErrPermission},
		{"permission denied", func(h Harness) func() func() { return h.Deny }, expose.ErrPermission, expose.ErrTransient},
	} {
		all = append(all, testCase{r.name, func(t *trial) {
			start := r.hook(t.Harness)
			if start == nil {
				t.Skip("the harness has no hook for this")
			}
			calls, verify := prepare(t)
			r.check(t, start, calls)
			verify()
		}})
	}
	return all
}

func (r refusal) check(t *trial, start func() func(), calls map[string]func() error) {
	defer start()()
	for what, call := range calls {
		if err := call(); !errors.Is(err, r.want) || errors.Is(err, r.shun) {
			t.Errorf("%s under %s: error is %v; want one that is %q and not %q", what, r.name, err, r.want, r.shun)
		}
	}
}

// differs returns an error unless got and want print alike.
func differs(what string, got, want any) error {
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		return fmt.Errorf("%s: got %s, want %s", what, cmp.Or(g, `""`), cmp.Or(w, `""`))
	}
	return nil
}

func (t *trial) equal(what string, got, want any) {
	t.Helper()
	if err := differs(what, got, want); err != nil {
		t.Errorf("%v", err)
	}
}
