package tlsrollout_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbkit/lbkit/expose/tlsrollout"
)

const (
	allPermissive = "2:permissive 1:permissive 0:permissive "
	allStrict     = "2:strict 1:strict 0:strict "
)

func TestThereAndBack(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name        string
		outgoing    bool
		there, back string
	}{
		{"two rolls", false, allPermissive + allStrict, allPermissive + "2:plain 1:plain 0:plain"},
		{"a separate outgoing roll", true, allPermissive + "2:outgoing 1:outgoing 0:outgoing " + allStrict,
			"2:outgoing 1:outgoing 0:outgoing " + allPermissive + "2:plain 1:plain 0:plain"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			w := newWorld(t)
			w.workload.SeparateOutgoing = tt.outgoing
			original := w.set()
			w.reach(w.rollout().Step, "done")
			w.wantStarted(tt.there)
			if got := w.set().Spec.UpdateStrategy; got != original.Spec.UpdateStrategy {
				t.Errorf("the update strategy ends as %v; want %v", got, original.Spec.UpdateStrategy)
			}

			writes := w.api.Writes()
			w.reach(w.rollout().Step, "done")
			if extra := w.api.Writes() - writes; extra != 0 {
				t.Errorf("a step of a finished rollout made %d writes", extra)
			}
			w.rollBackTo(original)
			w.wantStarted(tt.back)
		})
	}
}

// failOn is a gate for a quorum: while one pod runs in the mode, it fails for
// that pod and waits for every other.
func (w *world) failOn(name string, bad tlsrollout.Mode) {
	w.workload.Gate = func(ctx context.Context, pod *corev1.Pod, _ tlsrollout.Mode) error {
		sick, err := w.admin.CoreV1().Pods(ns).Get(ctx, name, metav1.GetOptions{})
		switch {
		case err != nil:
			return fmt.Errorf("%w: %w", tlsrollout.ErrNotYet, err)
		case sick.Annotations["lbkit/tls-mode"] != string(bad) || sick.Annotations["fixed"] != "":
			return nil
		case pod.Name == name:
			return errors.New("out of the quorum")
		}
		return fmt.Errorf("a member is missing: %w", tlsrollout.ErrNotYet)
	}
}

// Taking down any other pod first would leave two out of the quorum.
func TestThePodThatFailedIsReplacedFirst(t *testing.T) {
	t.Parallel()
	tests := []struct{ pod, back, fixed string }{
		{"server-2", "2:permissive", "2:strict 1:strict 0:strict"},
		{"server-1", "1:permissive 2:permissive", "1:strict 2:strict 0:strict"},
		{"server-0", "0:permissive 2:permissive 1:permissive", "0:strict 2:strict 1:strict"},
	}
	for _, tt := range tests {
		halted := func(t *testing.T) (*world, *appsv1.StatefulSet) {
			w := newWorld(t)
			original := w.set()
			w.failOn(tt.pod, tlsrollout.Strict)
			w.halt("strict", "db/"+tt.pod, "out of the quorum")
			w.started = nil
			w.tick(3)
			w.wantStarted("")
			return w, original
		}
		t.Run(tt.pod+" rolled back", func(t *testing.T) {
			w, original := halted(t)
			w.rollBackTo(original)
			w.wantStarted(tt.back + " 2:plain 1:plain 0:plain")
		})
		t.Run(tt.pod+" corrected", func(t *testing.T) {
			w, _ := halted(t)
			w.workload.Switch = func(ctx context.Context, mode tlsrollout.Mode, template *corev1.PodTemplateSpec) error {
				template.Annotations["fixed"] = "yes"
				return setMode(ctx, mode, template)
			}
			w.reach(w.rollout().Step, "done")
			w.wantStarted(tt.fixed)
		})
	}
}

func TestAHaltedRolloutKeepsStillAndResumes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.failOn("server-1", tlsrollout.Permissive)
	w.halt("permissive", "db/server-1", "out of the quorum")
	w.halt("permissive", "db/server-1", "out of the quorum")
	w.halt("permissive", "db/server-1", "out of the quorum")
	writes := w.api.Writes()
	w.halt("permissive", "db/server-1", "out of the quorum")
	if extra := w.api.Writes() - writes; extra != 0 {
		t.Errorf("halting again made %d writes", extra)
	}
	w.workload.Gate = nil
	w.reach(w.rollout().Step, "done")
	w.wantStarted(allPermissive + allStrict)
}

func TestWireGatesCatchAWrongSwitch(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name       string
		asked, got tlsrollout.Mode
		why        string
	}{
		{"TLS stays off", tlsrollout.Permissive, tlsrollout.Plain, "does not complete a TLS handshake"},
		{"verification stays off", tlsrollout.Strict, tlsrollout.Permissive, "accepts a peer without a certificate"},
		{"the pod crashes", tlsrollout.Strict, "misspelt", "CrashLoopBackOff"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			w := newWorld(t)
			original := w.set()
			w.workload.Switch = func(ctx context.Context, mode tlsrollout.Mode, template *corev1.PodTemplateSpec) error {
				if mode == tt.asked {
					mode = tt.got
				}
				return setMode(ctx, mode, template)
			}
			w.halt(string(tt.asked), "db/server-2", tt.why)
			w.rollBackTo(original)
		})
	}
}

func TestNothingIsWrittenUntilTheWorkloadIsHealthy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.failOn("server-0", "")
	w.halt("", "db/server-0", "out of the quorum")

	w.workload.Gate = nil
	check(w.admin.CoreV1().Pods(ns).Delete(t.Context(), "server-1", metav1.DeleteOptions{}))
	if status := must(w.rollout().Step(t.Context())); status.Stage != "" || !strings.Contains(status.Waiting, "2 of 3 pods") || status.RequeueAfter <= 0 {
		t.Errorf("Step with a pod missing = %+v; want it to wait before the first stage", status)
	}
	must(w.rollout().StepBack(t.Context()))
	must(w.rollout().Plan(t.Context()))
	if writes := w.api.Writes(); writes != 0 {
		t.Errorf("%d writes; want none", writes)
	}
}

// Until the controller has looked, its status calls every pod up to date.
func TestAStaleStatusPassesNoGate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for range 3 {
		if status := must(w.rollout().Step(t.Context())); status.Stage != "permissive" || !strings.Contains(status.Waiting, "yet to see") {
			t.Fatalf("Step = %v; want it to wait for the controller", status)
		}
	}
}

func TestAPodLostMidwayComesBackInANeighbouringMode(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.reach(w.rollout().Step, "strict: pod db/server-1 is being replaced")
	w.started = nil
	check(w.admin.CoreV1().Pods(ns).Delete(t.Context(), "server-0", metav1.DeleteOptions{}))
	w.reach(w.rollout().Step, "done")
	w.wantStarted("0:permissive 1:strict 0:strict")
}

func TestASwitchThatWritesTheWorkloadItself(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	original := w.set()
	w.workload.Switch = func(ctx context.Context, mode tlsrollout.Mode, _ *corev1.PodTemplateSpec) error {
		w.edit(func(set *appsv1.StatefulSet) { // As a chart would, it resets all that it renders.
			set.Spec = *original.Spec.DeepCopy()
			check(setMode(ctx, mode, &set.Spec.Template))
		})
		return nil
	}
	w.failOn("server-2", tlsrollout.Permissive)
	w.halt("permissive", "db/server-2", "out of the quorum")
	w.tick(5)
	w.wantStarted("2:permissive")
	w.workload.Gate = nil
	w.reach(w.rollout().Step, "done")
	w.rollBackTo(original)
}

func TestOthersChangesMidway(t *testing.T) {
	t.Parallel()
	t.Run("a lowered partition is raised again", func(t *testing.T) {
		w := newWorld(t)
		w.reach(w.rollout().Step, "pod db/server-2 is being replaced")
		w.edit(func(set *appsv1.StatefulSet) { set.Spec.UpdateStrategy.RollingUpdate = nil })
		w.failOn("server-2", tlsrollout.Permissive)
		w.halt("permissive", "db/server-2", "out of the quorum")
		w.tick(5)
		w.wantStarted("2:permissive")
	})
	t.Run("a template put back halts, and resuming switches it again", func(t *testing.T) {
		w := newWorld(t)
		original := w.set()
		w.reach(w.rollout().Step, "permissive")
		w.edit(func(set *appsv1.StatefulSet) { set.Spec.Template = original.Spec.Template })
		w.halt("permissive", "", "someone else has changed the pod template")
		w.reach(w.rollout().Step, "done")
		w.wantStarted(allPermissive + allStrict)
	})
	t.Run("an unrelated edit survives the rollback", func(t *testing.T) {
		w := newWorld(t)
		want := w.set()
		w.reach(w.rollout().Step, "strict: pod db/server-1")
		upgrade := func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Image = "peers:2" }
		w.edit(upgrade)
		upgrade(want)
		w.rollBackTo(want)
	})
}

func TestTurningAroundTwice(t *testing.T) {
	t.Parallel()
	for steps, done := 1, false; !done; steps += 5 {
		t.Run(fmt.Sprint(steps), func(t *testing.T) {
			w := newWorld(t)
			r := w.rollout()
			for range steps {
				done = must(r.Step(t.Context())).Done
				w.tick(1)
			}
			for range 4 {
				must(r.StepBack(t.Context()))
				w.tick(1)
			}
			w.reach(r.Step, "done")
			for _, pod := range must(w.admin.CoreV1().Pods(ns).List(t.Context(), metav1.ListOptions{})).Items {
				if mode := pod.Annotations["lbkit/tls-mode"]; mode != "strict" {
					t.Errorf("pod %s ends %q; want strict", pod.Name, mode)
				}
			}
		})
		done = done || steps > 100
	}
}
