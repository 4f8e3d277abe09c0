package rbac_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/e2e/testbed"
)

const address = "203.0.113.7"

// service is someone else's Service, for which the test is the controller.
type service struct {
	*corev1.Service
	t       *testing.T
	cluster *testbed.Cluster
}

func newService(t *testing.T, cluster *testbed.Cluster, namespace string) service {
	svc, err := cluster.Client.CoreV1().Services(namespace).Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	must(t, err)
	return service{svc, t, cluster}
}

func (s service) warn(message string) {
	_, err := s.cluster.Client.CoreV1().Events(s.Namespace).Create(s.t.Context(), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: s.Name},
		InvolvedObject: corev1.ObjectReference{Kind: "Service", Namespace: s.Namespace, Name: s.Name, UID: s.UID},
		Type:           corev1.EventTypeWarning, Reason: "SyncLoadBalancerFailed", Message: message, LastTimestamp: metav1.Now(),
	}, metav1.CreateOptions{})
	must(s.t, err)
}

// assign waits for the next second, since only then does a status overtake a warning.
func (s service) assign() {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	patch := fmt.Appendf(nil, `{"status":{"loadBalancer":{"ingress":[{"ip":%q}]}}}`, address)
	_, err := s.cluster.Client.CoreV1().Services(s.Namespace).Patch(s.t.Context(), s.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	must(s.t, err)
}

// waiter is a running Wait.
type waiter struct {
	t      *testing.T
	done   chan struct{}
	status expose.Status
	err    error

	mu   sync.Mutex
	told []string
}

func (s service) wait(config *rest.Config) *waiter {
	client, err := expose.New(config, expose.Provider{}, expose.Options{PollInterval: 50 * time.Millisecond})
	must(s.t, err)
	w := &waiter{t: s.t, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		ctx, cancel := context.WithTimeout(s.t.Context(), 3*time.Minute)
		defer cancel()
		w.status, w.err = client.Wait(ctx, expose.Ref{Namespace: s.Namespace, Name: s.Name}, expose.OnProgress(func(p expose.Progress) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.told = append(w.told, p.String())
		}))
	}()
	return w
}

// until fails the test if Wait returns before the condition holds.
func (w *waiter) until(holds func() bool) {
	w.t.Helper()
	testbed.Eventually(w.t, func() error {
		select {
		case <-w.done:
			w.t.Fatalf("Wait returned early: %v, %v; it reported %q", w.status, w.err, w.told)
		default:
		}
		if !holds() {
			return errors.New("the condition does not hold")
		}
		return nil
	})
}

func (w *waiter) untilTold(text string) {
	w.t.Helper()
	w.until(func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return strings.Contains(strings.Join(w.told, "\n"), text)
	})
}

func (w *waiter) wantAddress() {
	w.t.Helper()
	if <-w.done; w.err != nil || w.status.Endpoint.String() != address {
		w.t.Fatalf("Wait = %v, %v; want %s", w.status, w.err, address)
	}
}

func TestWaiting(t *testing.T) {
	cluster, grants := testbed.Start(t, testbed.Options{}), documented(t)["lbkit-wait"]
	t.Run("with all", func(t *testing.T) { testWaitLacking(t, cluster, grants, grant{}) })
	for _, taken := range grants {
		t.Run("without "+taken.String(), func(t *testing.T) { testWaitLacking(t, cluster, grants, taken) })
	}
	t.Run("through a restart of the API server", func(t *testing.T) { testRestart(t, cluster, grants) })
}

func testWaitLacking(t *testing.T, cluster *testbed.Cluster, grants []grant, taken grant) {
	u := newUser(t, cluster, without(grants, taken))
	svc := newService(t, cluster, u.namespace)
	w := svc.wait(u.config)
	if taken.String() == "get services" {
		if <-w.done; !errors.Is(w.err, expose.ErrPermission) || u.refusals(taken) != 1 {
			t.Errorf("Wait: %v, after %d refusals; want ErrPermission after one", w.err, u.refusals(taken))
		}
		return
	}
	w.until(func() bool { return u.watches("services", "events") })
	blind := taken.String() == "list events"
	if svc.warn("quota exceeded"); !blind {
		w.untilTold("quota exceeded")
	}
	svc.assign()
	w.wantAddress()

	if want := blind || taken.resource == "services"; hasForbiddenNote(w.status) != want {
		t.Errorf("the notes are %v; want a Forbidden one = %t", w.status.Notes, want)
	}
	if taken != (grant{}) && u.refusals(taken) == 0 {
		t.Error("it was never needed")
	}
}

// testRestart has one waiter from before the outage, and one that starts in it.
// Neither is an administrator, whom a starting server would let in sooner.
func testRestart(t *testing.T, cluster *testbed.Cluster, grants []grant) {
	config, svc := cluster.User(t, rulesOf(grants)...), newService(t, cluster, cluster.Namespace(t))
	waiters := []*waiter{svc.wait(config)}
	svc.warn("before the restart")
	waiters[0].untilTold("before the restart")

	cluster.RestartAPIServer(t, func() {
		waiters = append(waiters, svc.wait(config))
		for _, w := range waiters {
			w.untilTold("connection refused")
		}
	})

	svc.warn("after the restart")
	for _, w := range waiters {
		w.untilTold("after the restart")
	}
	svc.assign()
	for _, w := range waiters {
		if w.wantAddress(); hasForbiddenNote(w.status) {
			t.Errorf("the notes are %v, though nothing is forbidden", w.status.Notes)
		}
	}
}
