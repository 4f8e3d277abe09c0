package stages

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lbkit/lbkit/expose"
)

func TestRunRidesOutOnlyWhatMayPass(t *testing.T) {
	halt := errors.New("a gate has failed")
	sent := func(err error) error { return fmt.Errorf("reading: %w", &url.Error{Op: "Get", URL: "/", Err: err}) }
	for _, tt := range []struct {
		name string
		err  error
		want bool
	}{
		{"a busy server", apierrors.NewTooManyRequests("busy", 1), true},
		{"a transient error of the cloud", expose.ErrTransient, true},
		{"a refused connection", sent(&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}), true},
		{"a cut connection", sent(io.EOF), true},
		{"a request that timed out", sent(context.DeadlineExceeded), true},
		{"a name server that does not answer", sent(&net.OpError{Op: "dial", Err: &net.DNSError{IsTimeout: true}}), true},
		{"a misspelt server", sent(&net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}), false},
		{"a credential plugin that fails", sent(errors.New("getting credentials: exec: exit status 1")), false},
		{"a refusal", apierrors.NewUnauthorized("who"), false},
		{"the caller's own error", CallbackError{expose.ErrTransient}, false},
		{"a failed gate", errors.Join(halt, expose.ErrTransient), false},
	} {
		m := &Machine{Halts: func(err error) bool { return errors.Is(err, halt) }}
		if got := m.transient(tt.err); got != tt.want {
			t.Errorf("%s: transient(%v) = %t; want %t", tt.name, tt.err, got, tt.want)
		}
	}
}
