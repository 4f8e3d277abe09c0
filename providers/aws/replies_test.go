package aws_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/lbendpoint"
	"github.com/lbkit/lbkit/providers/aws"
)

// answering returns a provider whose GET requests get an empty success, and all
// others the reply.
func answering(t *testing.T, status int, body string) expose.Provider {
	t.Helper()
	config := scripted(func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodGet {
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}, nil
		}
		return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
	})
	config.HostedZoneIDs, config.RetryDelay = []string{"Z1"}, time.Microsecond
	cloud, err := aws.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return cloud.Provider()
}

const someCertificate = "arn:aws:acm:us-east-1:123456789012:certificate/1"

func TestAnEmptySuccessIsTransient(t *testing.T) {
	p, ctx := answering(t, http.StatusOK, ""), t.Context()
	_, err := p.Certificates.FindCertificates(ctx, expose.Query{ID: someCertificate})
	wantError(t, err, expose.ErrTransient, "lacks its result")
	_, err = p.Certificates.UploadCertificate(ctx, expose.CertificateRequest{Name: "web", Leaf: []byte("leaf"), Key: []byte("key")})
	wantError(t, err, expose.ErrTransient, "lacks its result")
	_, err = p.Addresses.ReserveAddress(ctx, expose.AddressRequest{Name: "web", Scope: expose.Public})
	wantError(t, err, expose.ErrTransient, "lacks its result")
	_, err = p.Records.FindNames(ctx, expose.NameQuery{Name: "example.com", Scope: expose.Public})
	wantError(t, err, expose.ErrTransient, "lacks its result")
}

func TestARefusedBatchGivesItsReasons(t *testing.T) {
	p := answering(t, http.StatusBadRequest, "<InvalidChangeBatch><Messages><Message>too many records</Message></Messages></InvalidChangeBatch>")
	err := p.Records.ChangeName(t.Context(), expose.NameChange{
		Name: expose.Name{Name: "example.com", Zone: "Z1"}, Mark: expose.Mark{Owner: "prod", Namespace: "shop", Name: "web"},
		Sets: []expose.RecordSet{{Type: lbendpoint.A, Values: []lbendpoint.Endpoint{lbendpoint.MustParse("192.0.2.1")}, TTLSeconds: 60}},
	})
	wantError(t, err, expose.ErrInvalid, "too many records")
}

func TestABusyCertificateIsTransient(t *testing.T) {
	p := answering(t, http.StatusBadRequest, `{"__type": "ConflictException"}`)
	err := p.Certificates.DeleteCertificate(t.Context(), expose.Certificate{Resource: expose.Resource{ID: someCertificate}})
	wantError(t, err, expose.ErrTransient, "ConflictException")
}

func TestAnAddressOfAnotherServiceIsUnfit(t *testing.T) {
	for service, unfit := range map[string]bool{"alb": true, "rnat": true, "rds": true, "nlb": false} {
		p := answering(t, http.StatusOK, "<DescribeAddressesResponse><addressesSet><item><allocationId>eipalloc-1</allocationId>"+
			"<publicIp>192.0.2.1</publicIp><serviceManaged>"+service+"</serviceManaged></item></addressesSet></DescribeAddressesResponse>")
		found, err := p.Addresses.FindAddresses(t.Context(), expose.Query{ID: "eipalloc-1"})
		if err != nil || len(found) != 1 || (found[0].Unfit != "") != unfit {
			t.Errorf("managed by %s: %+v, %v; want unfit: %t", service, found, err, unfit)
		}
	}
}
