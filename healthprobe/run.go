package healthprobe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// ErrUnhealthy means that a backend failed a check.
var ErrUnhealthy = errors.New("unhealthy")

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Run performs the check once, as a load balancer would: on a new connection,
// within the check's timeout, with its Host and its status codes, following no
// redirect, using no proxy and verifying no certificate. Run on a result of
// [Fit] finds an answer that passes the kubelet and would fail that load
// balancer.
//
// host is a name or an address. It may have a port, such as a forwarded one,
// which then replaces the check's. All traffic goes through dial, such as
// [net.Dialer.DialContext].
//
// A failed check is an error that matches [ErrUnhealthy] and wraps the cause.
// An error that does not match it says nothing about the backend: the check is
// invalid, or ctx ended.
func Run(ctx context.Context, dial func(ctx context.Context, network, address string) (net.Conn, error), host string, check Check) error {
	if check == (Check{}) {
		return fmt.Errorf("%w: it is empty, as in a result that is delegated or unsupported; there is nothing to run", ErrInvalid)
	}
	if err := check.Validate(); err != nil {
		return err
	}
	address, err := dialAddress(host, check.Port)
	if err != nil {
		return err
	}
	if dial == nil {
		return errors.New("run a health check: no dialer; pass one, such as new(net.Dialer).DialContext")
	}
	check = check.withDefaults()
	timed, cancel := context.WithTimeout(ctx, time.Duration(check.TimeoutSeconds)*time.Second)
	defer cancel()
	switch err := ask(timed, dial, address, check); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("check %s at %s: %w", check, address, ctx.Err())
	case timed.Err() != nil:
		return fmt.Errorf("check %s at %s: %w: no answer in %d s: %w", check, address, ErrUnhealthy, check.TimeoutSeconds, err)
	default:
		return fmt.Errorf("check %s at %s: %w: %w", check, address, ErrUnhealthy, err)
	}
}

func dialAddress(host string, port int32) (string, error) {
	name, service, err := net.SplitHostPort(host)
	if err != nil {
		name, service = strings.Trim(host, "[]"), strconv.Itoa(int(port))
	}
	if name == "" || !validHost(name) {
		return "", fmt.Errorf("%w: %q is not a host to connect to", ErrInvalid, host)
	}
	if n, err := strconv.ParseUint(service, 10, 16); err != nil || n == 0 {
		return "", fmt.Errorf("%w: no port to connect to; set the check's, or add one to the host %q", ErrInvalid, host)
	}
	return net.JoinHostPort(name, service), nil
}

func ask(ctx context.Context, dial dialFunc, address string, check Check) error {
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if check.Protocol == TCP {
		return nil
	}
	transport := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		// Neither the kubelet nor a load balancer verifies a backend's certificate.
		TLSClientConfig:    &tls.Config{InsecureSkipVerify: true},
		DisableKeepAlives:  true,
		DisableCompression: true,
	}
	if check.Protocol == GRPC {
		return askGRPC(ctx, transport, address, check.Service)
	}
	return askHTTP(ctx, transport, address, check)
}

func askHTTP(ctx context.Context, transport *http.Transport, address string, check Check) error {
	url := strings.ToLower(string(check.Protocol)) + "://" + address + check.Path
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	req.Host = check.Host
	req.Header.Set("User-Agent", userAgent)
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	switch status := int32(resp.StatusCode); {
	case check.StatusCodes.Contains(status):
		return nil
	case firstPassingCode <= status && status <= lastPassingCode:
		return fmt.Errorf("status %d, want %s (the kubelet would not object to it)", status, check.StatusCodes)
	default:
		return fmt.Errorf("status %d, want %s", status, check.StatusCodes)
	}
}

const userAgent = "lbkit-healthprobe"
