package rbac_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/e2e/testbed"
	"github.com/lbkit/lbkit/internal/sim/sandbox"
	"github.com/lbkit/lbkit/internal/sim/sandbox/gcebox"
)

const parentsRole = "lbkit-parents"

func TestParents(t *testing.T) {
	cluster, roles := testbed.Start(t, testbed.Options{}), documented(t)
	box, err := gcebox.New("gce-l4", sandbox.Options{Config: cluster.Config})
	must(t, err)
	defer box.Close()
	grants := slices.Concat(roles["lbkit-expose"], roles[parentsRole])
	if err := parentsLife(t, box, newUser(t, cluster, grants)); err != nil {
		t.Errorf("with all: %v", err)
	}
	for _, taken := range roles[parentsRole] {
		err := parentsLife(t, box, newUser(t, cluster, without(grants, taken)))
		if !errors.Is(err, expose.ErrPermission) || !strings.Contains(err.Error(), "cannot "+taken.verb) {
			t.Errorf("without %s: %v; want ErrPermission for that verb", taken, err)
		}
	}
}

// parentsLife gives a parent an exposure, lists it and drops it, up to the first error.
func parentsLife(t *testing.T, box *sandbox.Box, u *user) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client, err := expose.New(u.config, box.Provider, expose.Options{Owner: "sandbox", PollInterval: 50 * time.Millisecond})
	must(t, err)
	parent := types.NamespacedName{Namespace: u.namespace, Name: "shop"}
	spec := expose.Spec{Name: "web", Scope: expose.Public, Selector: map[string]string{"app": "web"}, Ports: []expose.Port{{Port: 80}}}
	if _, err = client.EnsureAll(ctx, parent, []expose.Spec{spec}); err == nil {
		_, err = client.List(ctx, parent)
	}
	if err == nil {
		_, err = client.EnsureAll(ctx, parent, nil)
	}
	return err
}
