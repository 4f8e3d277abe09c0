// Package rbac_test holds docs/rbac.md to what a real API server allows.
package rbac_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/lbkit/lbkit/internal/e2e/testbed"
)

func TestMain(m *testing.M) {
	log.SetLogger(klog.Logger{})
	rest.SetDefaultWarningHandler(rest.NoWarnings{}) // GKE's finalizer names draw one.
	m.Run()
}

// grant is one verb on one resource.
type grant struct{ verb, group, resource string }

func (g grant) String() string { return g.verb + " " + g.resource }

// documented returns the grants of each role on the page.
func documented(t *testing.T) map[string][]grant {
	page, err := os.ReadFile("../../../docs/rbac.md")
	must(t, err)
	roles := map[string][]grant{}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		for document := range strings.SplitSeq(block[1], "---\n") {
			var role rbacv1.ClusterRole
			must(t, yaml.UnmarshalStrict([]byte(document), &role))
			for _, rule := range role.Rules {
				roles[role.Name] = append(roles[role.Name], grantsOf(rule)...)
			}
		}
	}
	return roles
}

func grantsOf(rule rbacv1.PolicyRule) (grants []grant) {
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				grants = append(grants, grant{verb, group, resource})
			}
		}
	}
	return grants
}

func rulesOf(grants []grant) (rules []rbacv1.PolicyRule) {
	for _, g := range grants {
		rules = append(rules, rbacv1.PolicyRule{Verbs: []string{g.verb}, APIGroups: []string{g.group}, Resources: []string{g.resource}})
	}
	return rules
}

func without(grants []grant, taken grant) []grant {
	return slices.DeleteFunc(slices.Clone(grants), func(g grant) bool { return g == taken })
}

// user has some grants in a namespace of its own, and none elsewhere.
type user struct {
	namespace string
	config    *rest.Config

	mu sync.Mutex
	// answered counts the requests in the namespace by their HTTP status.
	answered map[answer]int
}

type answer struct {
	request string
	status  int
}

func newUser(t *testing.T, cluster *testbed.Cluster, grants []grant) *user {
	u := &user{namespace: cluster.Namespace(t), config: rest.CopyConfig(cluster.Config), answered: map[answer]int{}}
	meta, rbac := metav1.ObjectMeta{Name: "lbkit"}, cluster.Client.RbacV1()
	_, err := rbac.Roles(u.namespace).Create(t.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: rulesOf(grants)}, metav1.CreateOptions{})
	must(t, err)
	_, err = rbac.RoleBindings(u.namespace).Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: u.namespace}},
	}, metav1.CreateOptions{})
	must(t, err)
	u.config.Impersonate.UserName = u.namespace
	u.awaitGrant(t, grants[0])
	u.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{u, next} })
	return u
}

func (u *user) awaitGrant(t *testing.T, g grant) {
	reviews := kubernetes.NewForConfigOrDie(u.config).AuthorizationV1().SelfSubjectAccessReviews()
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: u.namespace, Verb: g.verb, Group: g.group, Resource: g.resource},
	}}
	testbed.Eventually(t, func() error {
		got, err := reviews.Create(t.Context(), review, metav1.CreateOptions{})
		if err == nil && !got.Status.Allowed {
			err = fmt.Errorf("%s is not granted yet", g)
		}
		return err
	})
}

type recorder struct {
	*user
	next http.RoundTripper
}

func (r recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if _, path, ours := strings.Cut(request.URL.Path, "/namespaces/"+r.namespace+"/"); ours && err == nil {
		resource, name, _ := strings.Cut(path, "/")
		verb := strings.ToLower(request.Method)
		if request.URL.Query().Has("watch") {
			verb = "watch"
		} else if name == "" {
			verb = "list"
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.answered[answer{verb + " " + resource, response.StatusCode}]++
	}
	return response, err
}

func (u *user) count(verb, resource string, status int) int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.answered[answer{verb + " " + resource, status}]
}

// refusals counts the requests that were refused for want of g.
func (u *user) refusals(g grant) int {
	if g.verb == "create" { // lbkit creates by applying.
		g.verb = "patch"
	}
	return u.count(g.verb, g.resource, http.StatusForbidden)
}

// watches reports whether a waiter has got, or been refused, its watch of each resource.
func (u *user) watches(resources ...string) bool {
	return !slices.ContainsFunc(resources, func(r string) bool {
		return u.count("watch", r, http.StatusOK)+u.count("watch", r, http.StatusForbidden)+u.count("list", r, http.StatusForbidden) == 0
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
