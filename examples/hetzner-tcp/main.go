// Command hetzner-tcp puts ingress-nginx behind a Hetzner load balancer in one
// pass: with PROXY protocol, a hostname, A and AAAA records, and two database
// ports. It then stops a database, and shows how the cause is named.
//
// The provider and its SDK are the real ones, and so are the connections, on
// loopback. Hetzner, the cluster, Helm and nginx are stand-ins, so nothing needs
// installing.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/ingressnginx"
	"github.com/lbkit/lbkit/providers/hetzner/hetznertarget"
)

const hostname = "lb.example.com"

func main() {
	if err := run(os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "hetzner-tcp:", err)
		os.Exit(1)
	}
}

func run(out io.Writer) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	w, err := newWorld(ctx, hetznertarget.Config{Location: "fsn1", HostnameInStatus: true})
	if err != nil {
		return err
	}
	defer w.Close()

	nginx := ingressnginx.Controller{
		Spec: expose.Spec{
			Namespace: "ingress-nginx", Name: "ingress-nginx-controller", Scope: expose.Public,
			ProxyProtocol: true,
			IPFamilies:    []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol},
			StaticIP:      &expose.StaticIP{Reserve: "edge"},
			DNS:           &expose.DNS{Names: []string{hostname}},
			Gates:         expose.Gates{Healthy: true, Resolvable: true},
		},
		Ports: []ingressnginx.Port{
			{Port: 7474, Namespace: "default", Service: "browser", ServicePort: intstr.FromString("db")},
			{Port: 7687, Namespace: "default", Service: "bolt"},
		},
	}
	status, err := install(ctx, out, w, nginx)
	if err != nil {
		return err
	}
	if err := checkTraffic(ctx, out, w, status); err != nil {
		return err
	}
	return stopDatabase(ctx, out, w, nginx)
}

// install is the whole pass.
func install(ctx context.Context, out io.Writer, w *world, nginx ingressnginx.Controller) (status expose.Status, err error) {
	progress := expose.OnProgress(func(p expose.Progress) { fmt.Fprintln(out, " ", p) })
	spec, err := nginx.Exposure()
	if err != nil {
		return status, err
	}

	fmt.Fprintln(out, "== Prepare the cloud")
	prepared, err := w.client.Prepare(ctx, spec, progress)
	if err != nil {
		return status, err
	}

	values, err := nginx.Values(w.client.Target(), prepared)
	if err != nil {
		return status, err
	}
	file, err := values.YAML()
	if err != nil {
		return status, err
	}
	fmt.Fprintf(out, "\n== Install the chart with these values\n%s", file)
	if err := w.helmInstall(ctx, file); err != nil {
		return status, err
	}

	fmt.Fprintln(out, "\n== Wait, and publish the name")
	ref := expose.Ref{Namespace: spec.Namespace, Name: spec.Name}
	if status, err = w.client.Wait(ctx, ref, expose.Expect(prepared.Addrs()...)); err != nil {
		return status, err
	}
	return w.client.Publish(ctx, spec, progress)
}

func checkTraffic(ctx context.Context, out io.Writer, w *world, status expose.Status) error {
	if !status.Ready || !slices.Equal(status.Endpoints.Hostnames(), []string{hostname}) || len(status.Endpoints.Addrs()) > 0 {
		return fmt.Errorf("the status is %s with %s; want it ready, with the hostname alone", status, status.Endpoints)
	}
	fmt.Fprintf(out, "\n== Use it\n  the Service's status holds %s, whose addresses are %v\n", status.Endpoint, status.Addrs)
	for _, family := range []struct{ record, version string }{{"A", "4"}, {"AAAA", "6"}} {
		addrs, err := w.Network.LookupNetIP(ctx, "ip"+family.version, hostname)
		if err != nil {
			return fmt.Errorf("the %s record: %w", family.record, err)
		}
		fmt.Fprintf(out, "  %s %s %v\n", hostname, family.record, addrs)
		for _, port := range []int32{7474, 7687} {
			if err := w.echo(ctx, "tcp"+family.version, status.Endpoint.HostPort(port)); err != nil {
				return err
			}
			fmt.Fprintf(out, "    port %d echoes, with no PROXY header left in the stream\n", port)
		}
	}
	return nil
}

func stopDatabase(ctx context.Context, out io.Writer, w *world, nginx ingressnginx.Controller) error {
	problems, err := nginx.Diagnose(ctx, w.Kube, w.client.Target())
	if err != nil {
		return err
	}
	if len(problems) > 0 {
		return fmt.Errorf("a working installation has the problems %v", problems)
	}

	fmt.Fprintln(out, "\n== Stop the database behind port 7687")
	if err := w.stop(ctx, "bolt"); err != nil {
		return err
	}
	spec, err := nginx.Exposure()
	if err != nil {
		return err
	}
	status, err := w.client.Publish(ctx, spec)
	if err != nil {
		return err
	}
	if problems, err = nginx.Diagnose(ctx, w.Kube, w.client.Target()); err != nil {
		return err
	}
	if status.Reason != expose.ReasonUnhealthy || len(problems) != 1 || problems[0].Port != 7687 || problems[0].Cause != ingressnginx.NoReadyEndpoint {
		return fmt.Errorf("the status is %s and the problems are %v; want port 7687 unhealthy for lack of a ready endpoint", status, problems)
	}
	fmt.Fprintf(out, "  Hetzner says: %s\n  the cause:    %s\n", status.Message, problems[0])
	return w.echo(ctx, "tcp", status.Endpoint.HostPort(7474))
}
