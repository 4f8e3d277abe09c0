package healthprobe_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/lbkit/lbkit/healthprobe"
)

func TestValidate(t *testing.T) {
	tests := []struct{ check, says string }{
		{`{protocol: TCP}`, ""},
		{`{protocol: GRPC, port: 65535, service: cart}`, ""},
		{`{protocol: HTTPS, path: "/a%20b?x=1", host: "[::1]:80", statusCodes: {min: 200, max: 599}}`, ""},
		{`{}`, "protocol"},
		{`{protocol: http, path: /}`, "protocol"},
		{`{protocol: HTTP}`, "must start with /"},
		{`{protocol: HTTP, path: "/a b"}`, "percent-encode"},
		{`{protocol: HTTP, path: "/a\r\nX: y"}`, "percent-encode"},
		{`{protocol: HTTP, path: "/100%"}`, "percent-encode"},
		{`{protocol: HTTP, path: /, host: "a,b"}`, "host"},
		{`{protocol: HTTP, path: /, service: cart}`, "GRPC only"},
		{`{protocol: TCP, path: /}`, "HTTP and HTTPS only"},
		{`{protocol: TCP, port: 65536}`, "port"},
		{`{protocol: TCP, timeoutSeconds: -1}`, "negative"},
		{`{protocol: HTTP, path: /, statusCodes: {min: 300, max: 200}}`, "statusCodes"},
		{`{protocol: HTTP, path: /, statusCodes: {min: 200}}`, "statusCodes"},
	}
	for _, tt := range tests {
		err := decode[healthprobe.Check](t, tt.check).Validate()
		if tt.says == "" && err != nil || tt.says != "" && (!errors.Is(err, healthprobe.ErrInvalid) || !strings.Contains(err.Error(), tt.says)) {
			t.Errorf("Validate(%s) = %v; want %q", tt.check, err, tt.says)
		}
	}
}

func TestCheckStringHidesHostAndQuery(t *testing.T) {
	for check, want := range map[string]string{
		`{protocol: HTTP, port: 80, path: "/ready?token=x", host: x.example}`: "HTTP :80/ready",
		`{protocol: GRPC, service: cart}`:                                     `GRPC service "cart"`,
		`{protocol: TCP}`:                                                     "TCP",
		`{}`:                                                                  "none",
	} {
		if got := decode[healthprobe.Check](t, check).String(); got != want {
			t.Errorf("String of %s = %q; want %q", check, got, want)
		}
	}
}

// The JSON form is stored in spec files and read by programs.
func TestResultJSON(t *testing.T) {
	const stored = `{"service":"shop/web","port":80,"protocol":"TCP","targetPort":8080,"fidelity":"adjusted",` +
		`"check":{"protocol":"HTTP","port":8080,"path":"/ready","host":"a.example","service":"x","intervalSeconds":5,"timeoutSeconds":2,` +
		`"healthyThreshold":3,"unhealthyThreshold":4,"statusCodes":{"min":200,"max":299}},"notes":[{"code":"Clamped","message":"m"}]}`
	if got, err := json.Marshal(decode[healthprobe.Result](t, stored)); err != nil || string(got) != stored {
		t.Errorf("round trip = %s, %v\nwant %s", got, err, stored)
	}
}
