package tlsrollout_test

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
)

func TestTheStoredRecord(t *testing.T) {
	t.Parallel()
	var golden bytes.Buffer
	check(json.Compact(&golden, must(os.ReadFile("testdata/record-v1.json"))))
	midway := func(t *testing.T) (*world, *appsv1.StatefulSet) {
		w := newWorld(t)
		original := w.set()
		w.reach(w.rollout().Step, "strict: pod db/server-1 is being replaced")
		return w, original
	}
	plant := func(set *appsv1.StatefulSet) { set.Annotations[recordKey] = golden.String() }

	t.Run("is what is written", func(t *testing.T) {
		w, _ := midway(t)
		got := regexp.MustCompile(`"applied":"[^"]+"`).ReplaceAllString(w.set().Annotations[recordKey], `"applied":"2026-01-02T03:04:05Z"`)
		if got != golden.String() {
			t.Errorf("the record is\n%s\nwant\n%s", got, &golden)
		}
	})
	t.Run("can be resumed and rolled back", func(t *testing.T) {
		w, original := midway(t)
		w.edit(plant)
		w.reach(w.rollout().Step, "done")
		w.wantStarted(allPermissive + allStrict)
		w.rollBackTo(original)
	})
}
