package exposetest_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/expose/exposetest"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}

func Example() {
	ctx := context.Background()
	sandbox := must(exposetest.New(exposetest.Options{}))
	defer sandbox.Close()
	if err := sandbox.RunApp(ctx, exposetest.App{Namespace: "shop", Name: "api"}); err != nil {
		log.Panic(err)
	}

	client := must(sandbox.NewClient(expose.Options{}))
	status := must(client.Ensure(ctx, expose.Spec{
		Namespace: "shop", Name: "api-public", From: "api", Scope: expose.Public,
		StaticIP: &expose.StaticIP{Reserve: "shop-api"},
		DNS:      &expose.DNS{Names: []string{"api." + exposetest.Domain}},
	}))
	fmt.Println(status.Endpoint, status.Addrs)

	web := &http.Client{Transport: &http.Transport{DialContext: sandbox.DialContext}}
	resp, err := web.Get("http://" + status.Endpoint.String())
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Printf("%s", must(io.ReadAll(resp.Body)))
	// Output:
	// api.example.com [203.0.113.1]
	// hello from api
}

func ExampleSandbox_Script() {
	ctx := context.Background()
	sandbox := must(exposetest.New(exposetest.Options{}))
	defer sandbox.Close()
	client := must(sandbox.NewClient(expose.Options{}))
	spec := expose.Spec{Namespace: "shop", Name: "api-public", From: "api", Scope: expose.Public, StaticIP: &expose.StaticIP{Reserve: "shop-api"}}
	if err := sandbox.RunApp(ctx, exposetest.App{Namespace: "shop", Name: "api"}); err != nil {
		log.Panic(err)
	}

	sandbox.Script(spec.Key(), exposetest.StaleIP)
	must(client.Reconcile(ctx, spec))
	if err := sandbox.Settle(ctx); err != nil {
		log.Panic(err)
	}
	status := must(client.Reconcile(ctx, spec))
	fmt.Println(status.State, status.Ready)
	// Output: stale false
}
