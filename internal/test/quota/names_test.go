package quota

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/sim/cloudsim"
)

func stranger() expose.Mark { return expose.Mark{Owner: "staging", Namespace: "shop", Name: "web"} }

func queriesFor(names []string) (queries []expose.NameQuery) {
	for _, name := range names {
		queries = append(queries, expose.NameQuery{Name: name, Scope: expose.Public})
	}
	return queries
}

// changesFor reads free names, and returns changes that point them somewhere.
func (w *world) changesFor(names []string, mark expose.Mark) (changes []expose.NameChange) {
	found, errs := w.Provider.Records.(expose.BatchFinder).FindEachName(w.t.Context(), queriesFor(names))
	w.check(errors.Join(errs...))
	for _, name := range found {
		changes = append(changes, pointAt(name, mark, "198.51.100.1"))
	}
	return changes
}

// fill gives names to another owner.
func (w *world) fill(names []string) {
	changes := w.changesFor(names, stranger())
	if changer, ok := w.Provider.Records.(expose.BatchChanger); ok {
		_, errs := changer.SubmitNames(w.t.Context(), changes)
		w.check(errors.Join(errs...))
		return
	}
	for _, c := range changes {
		w.check(w.Provider.Records.ChangeName(w.t.Context(), c))
	}
}

func TestNamesReadTogetherAreAsReadAlone(t *testing.T) {
	on(t, clouds(), func(t *testing.T, w *world) {
		rng, labels := rand.New(rand.NewPCG(1, 2)), []string{"a", "a-b", "a0", "0", "b", "z"}
		all := []string{w.Domain, "*." + w.Domain, "elsewhere.test"}
		for _, first := range labels {
			all = append(all, first+"."+w.Domain, "*."+first+"."+w.Domain, "0."+first+"."+w.Domain, "x."+first+"."+w.Domain)
		}
		var taken []string
		for _, name := range all {
			if rng.IntN(2) == 0 && strings.HasSuffix(name, w.Domain) {
				taken = append(taken, name)
			}
		}
		w.fill(taken)
		alone := map[string]expose.Name{}
		for _, name := range all[3:] {
			alone[name] = w.find(name)
		}
		alone[all[0]], alone[all[1]] = w.find(all[0]), w.find(all[1])
		for _, size := range []int{0, 1, 2, 3, 5, 8, 13} {
			w.API.SetPageSize(size)
			rng.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			asked := all[:len(all)-size]
			found, errs := w.Provider.Records.(expose.BatchFinder).FindEachName(t.Context(), queriesFor(asked))
			for i, name := range asked {
				if want, held := alone[name]; held && (errs[i] != nil || !reflect.DeepEqual(found[i], want)) || !held && !errors.Is(errs[i], expose.ErrNotFound) {
					t.Errorf("with pages of %d, %s is %+v, %v; alone it is %+v", size, name, found[i], errs[i], want)
				}
			}
		}
	})
}

func TestManyNamesCostFewReads(t *testing.T) {
	on(t, clouds(), func(t *testing.T, w *world) {
		specs := w.specs(1)
		specs[0].DNS.Names = w.names(50)
		w.establish(specs)
		w.measure()
		status, err := w.client(w.connect(), expose.Options{}).Reconcile(t.Context(), specs[0])
		if got := w.counted(0); !status.Ready || got["requests"] > 5 {
			t.Errorf("an idle Reconcile of 50 names: %s, %v, %v; want ready after at most 5 requests", status, err, got)
		}
	})
}

func TestABatchKeepsWhatSucceeded(t *testing.T) {
	on(t, []string{"aws", "gce"}, func(t *testing.T, w *world) {
		const n, lost = 600, 417 // more than one request holds
		names := w.names(n)
		changes := w.changesFor(names, expose.Mark{Owner: owner, Namespace: "shop", Name: "web"})
		w.fill(names[lost : lost+1])
		w.CloudCalls.Reset()
		_, errs := w.Provider.Records.(expose.BatchChanger).SubmitNames(t.Context(), changes)
		requests := len(w.CloudCalls.Calls())
		for i, err := range errs {
			if (i == lost) != errors.Is(err, expose.ErrTransient) || i != lost && err != nil {
				t.Errorf("%s: %v", names[i], err)
			}
		}
		if w.expectNames(n - 1); requests > 20 || w.find(names[lost]).Claim != stranger() {
			t.Errorf("%d requests, and the name that was taken meanwhile is %+v", requests, w.find(names[lost]))
		}
	})
}

// One of the callers that share a request has a change that can never be made.
func TestCallersInOneBatchGetTheirOwnErrors(t *testing.T) {
	on(t, []string{"aws", "gce"}, func(t *testing.T, w *world) {
		const n, bad = 16, 9
		changes, records := w.changesFor(w.names(n), expose.Mark{Owner: owner, Namespace: "shop", Name: "web"}), w.connect().Records
		changes[bad].Name.Name = "outside.test"
		w.measure()
		var all sync.WaitGroup
		for i, c := range changes {
			all.Go(func() {
				time.Sleep(time.Duration(i) * time.Millisecond)
				if err := records.ChangeName(t.Context(), c); (i == bad) != errors.Is(err, expose.ErrInvalid) || i != bad && err != nil {
					t.Errorf("%s: %v", c.Name.Name, err)
				}
			})
		}
		all.Wait()
		if writes := w.CloudCalls.Writes(); writes >= n {
			t.Errorf("%d writes for %d names", writes, n)
		}
		w.expectNames(n - 1)
	})
}

func TestOneNameInALargeZone(t *testing.T) {
	on(t, []string{"aws"}, func(t *testing.T, w *world) {
		others := 500
		if *full {
			others = 5000 // and as many claims
		}
		w.fill(w.names(others))
		spec := w.specs(1)[0]
		spec.DNS.Names = []string{"middle." + w.Domain}
		client := w.client(w.connect(), expose.Options{SharedReads: resync})
		requests := func() int { return w.CloudCalls.Usage()["route53"].Requests }
		w.measure()
		w.briefly(func() (time.Duration, string, error) {
			status, err := client.Reconcile(t.Context(), spec)
			return status.RequeueAfter, status.String(), err
		})
		made := requests()
		time.Sleep(resync)
		must(client.Reconcile(t.Context(), spec))
		if idle := requests() - made; made > 5 || idle != 1 {
			t.Errorf("%d requests to make the name and %d to check it; want 5 and 1", made, idle)
		}
	})
}

func TestErrorsOverManyNamesAreShort(t *testing.T) {
	on(t, []string{"aws"}, func(t *testing.T, w *world) {
		specs := w.specs(2)
		specs[0].DNS.Names = w.names(200)
		w.establish(specs[:1])
		client := w.client(w.Provider, expose.Options{})
		with := func(spec expose.Spec, format string) expose.Spec {
			spec.DNS = &expose.DNS{}
			for i := range 200 {
				spec.DNS.Names = append(spec.DNS.Names, fmt.Sprintf(format, i))
			}
			return spec
		}
		for _, tt := range []struct {
			spec expose.Spec
			rule cloudsim.Rule
			want error
		}{
			{with(specs[1], "name-%d."+w.Domain), nil, expose.ErrNotOwned},
			{with(specs[1], "name-%d.elsewhere.test"), nil, expose.ErrNotFound},
			{with(specs[1], "no name %d"), nil, expose.ErrInvalid},
			{with(specs[0], "other-%d."+w.Domain), nil, expose.ErrNeedsConsent},
			{specs[0], cloudsim.Throttle(1000), expose.ErrTransient},
		} {
			w.CloudCalls.Inject(tt.rule)
			if _, err := client.Reconcile(t.Context(), tt.spec); !errors.Is(err, tt.want) || len(err.Error()) > 2500 {
				t.Errorf("want a short error that is %q; got %d bytes: %.500v", tt.want, len(fmt.Sprint(err)), err)
			}
		}
	})
}

// A policy can allow some names and not others, so a denied batch is tried in parts.
func TestADeniedBatchIsSplit(t *testing.T) {
	on(t, []string{"aws", "gce"}, func(t *testing.T, w *world) {
		changes := w.changesFor(w.names(2), expose.Mark{Owner: owner, Namespace: "shop", Name: "web"})
		writes := 0
		w.CloudCalls.Inject(func(c cloudsim.Call) (o cloudsim.Outcome) {
			if c.Write {
				if writes++; writes <= 2 { // both names, and then the first alone
					o.Fault = cloudsim.Denied
				}
			}
			return o
		})
		_, errs := w.Provider.Records.(expose.BatchChanger).SubmitNames(t.Context(), changes)
		if !errors.Is(errs[0], expose.ErrPermission) || errs[1] != nil {
			t.Errorf("the errors are %v; want only the first name denied", errs)
		}
	})
}
