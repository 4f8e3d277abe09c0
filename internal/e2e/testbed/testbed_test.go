package testbed_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/lbkit/lbkit/internal/e2e/testbed"
)

func TestUsersAndDataSurviveARestart(t *testing.T) {
	c := testbed.Start(t, testbed.Options{})
	ns := c.Namespace(t)
	user := kubernetes.NewForConfigOrDie(c.User(t,
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: []string{"get"}}))
	read := func() error {
		_, err := user.CoreV1().Namespaces().Get(t.Context(), ns, metav1.GetOptions{})
		return err
	}
	watch, err := c.Client.CoreV1().Services(ns).Watch(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer watch.Stop()

	c.RestartAPIServer(t, func() {
		if read() == nil {
			t.Error("the API server answers while it is down")
		}
	})

	if err := read(); err != nil {
		t.Errorf("reading what the role allows: %v", err)
	}
	if _, err := user.CoreV1().Pods(ns).List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("reading what the role does not allow = %v; want forbidden", err)
	}
}

// The test starts a copy of itself, which starts etcd, and kills that copy.
func TestProgramsEndWithAKilledTest(t *testing.T) {
	const portVariable = "TESTBED_ETCD_PORT"
	if port := os.Getenv(portVariable); port != "" {
		url := "http://127.0.0.1:" + port
		testbed.Run(t, "etcd", "--data-dir="+t.TempDir(), "--listen-client-urls="+url,
			"--advertise-client-urls="+url, "--listen-peer-urls=http://127.0.0.1:0")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}

	port := strconv.Itoa(testbed.FreePort(t))
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), portVariable+"="+port, "TMPDIR="+t.TempDir())
	if _, err := child.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	listening := func(want bool) func() error {
		return func() error {
			conn, err := net.Dial("tcp", "127.0.0.1:"+port)
			if err == nil {
				_ = conn.Close()
			}
			if got := err == nil; got != want {
				return fmt.Errorf("etcd is listening = %t; want %t", got, want)
			}
			return nil
		}
	}
	testbed.Eventually(t, listening(true))
	if err := child.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = child.Wait()
	testbed.Eventually(t, listening(false))
}
