package retry

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/lbkit/lbkit/internal/pace"
)

// Lost reports whether a request got no whole reply: the connection failed, was
// cut or timed out. The request may have taken effect, and a repeat may succeed.
// It cannot tell the caller's own deadline from another: check the context first.
func Lost(err error) bool {
	if err == nil || errors.Is(err, context.Canceled) || pace.IsLater(err) || is[*tls.CertificateVerificationError](err) {
		return false
	}
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout() || is[*url.Error](err) || is[*net.OpError](err) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		utilnet.IsProbableEOF(err) || utilnet.IsConnectionRefused(err) || utilnet.IsHTTP2ConnectionLost(err) ||
		// net/http exports neither.
		strings.Contains(err.Error(), "stream error: ") || strings.Contains(err.Error(), "server closed idle connection")
}

// Cause strips the wrapping that net/http gives every failed request, and that [Lost]
// takes for a lost connection. Then a bad URL or a credential plugin's error is none.
func Cause(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}

// NoSuchHost reports whether DNS has said that a request's server does not exist.
func NoSuchHost(err error) bool {
	lookup, ok := errors.AsType[*net.DNSError](err)
	return ok && lookup.IsNotFound
}

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}
