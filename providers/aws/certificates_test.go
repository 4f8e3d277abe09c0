package aws_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/acm"
	"github.com/aws/aws-sdk-go-v2/service/acm/types"
	"github.com/aws/smithy-go/logging"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/providers/aws"
)

func TestFindCertificateByReference(t *testing.T) {
	w := start(t, "aws-nlb-ip", 1)
	arn := w.upload("theirs", w.ca.Issue("www.example.com")).ID
	tests := []struct {
		name, id string
		found    int
		err      error
	}{
		{"in ACM", arn, 1, nil},
		{"absent", arn + "0", 0, nil},
		{"no ARN", "web-tls", 0, nil},
		{"in another region", strings.Replace(arn, "us-east-1", "eu-west-1", 1), 0, expose.ErrInvalid},
		{"in IAM", "arn:aws:iam::123456789012:server-certificate/web", 0, expose.ErrUnsupported},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			found, err := w.Provider.Certificates.FindCertificates(w.ctx, expose.Query{ID: tt.id})
			if len(found) != tt.found || !errors.Is(err, tt.err) {
				t.Errorf("found %v, %v; want %d, %v", found, err, tt.found, tt.err)
			}
		})
	}
}

func TestRememberedTagsOnlyRuleOut(t *testing.T) {
	w := start(t, "aws-nlb-ip", 1)
	for i := range 5 {
		w.upload(fmt.Sprint("other-", i), w.ca.Issue("other.example.com"))
	}
	wanted := w.upload("wanted", w.ca.Issue("www.example.com"))
	w.CloudCalls.Reset()
	found, err := w.Provider.Certificates.FindCertificates(w.ctx, expose.Query{Name: "wanted"})
	if calls := w.CloudCalls.Calls(); err != nil || len(found) != 1 || len(calls) != 2 {
		t.Errorf("found %v, %v with %v; want one, by a listing and its tags", found, err, calls)
	}
	_, err = acm.NewFromConfig(w.Cloud.AWS).RemoveTagsFromCertificate(w.ctx,
		&acm.RemoveTagsFromCertificateInput{CertificateArn: &wanted.ID, Tags: []types.Tag{{Key: new("Name")}}})
	w.check(err)
	if found, err := w.Provider.Certificates.FindCertificates(w.ctx, expose.Query{Name: "wanted"}); err != nil || len(found) != 0 {
		t.Errorf("after its tag was removed: found %v, %v", found, err)
	}
}

func TestPrivateKeyReachesNoLogOrError(t *testing.T) {
	w := start(t, "aws-nlb-ip", 1)
	var said strings.Builder
	w.Cloud.AWS.ClientLogMode = sdk.LogRequestWithBody | sdk.LogResponseWithBody | sdk.LogSigning
	w.Cloud.AWS.Logger = logging.NewStandardLogger(&said)
	cloud, err := aws.New(w.Cloud)
	w.check(err)
	cert, other := w.ca.Issue("www.example.com"), w.ca.Issue("www.example.com")
	_, err = cloud.Provider().Certificates.UploadCertificate(w.ctx, expose.CertificateRequest{Name: "web", Mark: mark, Leaf: other.CertPEM, Key: cert.KeyPEM})
	wantError(t, err, expose.ErrInvalid, "web")
	fmt.Fprintf(&said, "%+v", err)
	if !strings.Contains(said.String(), "do not match") || !strings.Contains(said.String(), "HTTP/1.1 400") {
		t.Fatalf("the log is not on:\n%s", said.String())
	}
	for _, form := range []string{strings.Split(string(cert.KeyPEM), "\n")[2], base64.StdEncoding.EncodeToString(cert.KeyPEM)} {
		if strings.Contains(said.String(), form) {
			t.Error("the key is in the log or the error")
		}
	}
}
