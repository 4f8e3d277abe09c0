package aws_test

import (
	"testing"

	awssim "github.com/lbkit/lbkit/internal/cloudsim/aws"
	"github.com/lbkit/lbkit/internal/sandbox"
	"github.com/lbkit/lbkit/internal/sandbox/awsbox"
	"github.com/lbkit/lbkit/providers/aws/awstarget"
)

type world struct{ *awsbox.Box }

func start(t *testing.T, target string, subnets int) world {
	b, err := awsbox.Open(target, awstarget.Config{PublicSubnets: awssim.Subnets(false)[:subnets]}, sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return world{b}
}
