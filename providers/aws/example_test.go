package aws_test

import (
	"fmt"
	"log"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/lbkit/lbkit/healthprobe"
	"github.com/lbkit/lbkit/providers/aws"
	"github.com/lbkit/lbkit/providers/aws/awstarget"
)

func ExampleNew() {
	// A program would call the SDK's config.LoadDefaultConfig.
	account := sdk.Config{Region: "eu-west-1", Credentials: credentials.NewStaticCredentialsProvider("id", "secret", "")}
	cloud, err := aws.New(aws.Config{
		AWS:    account,
		Target: awstarget.NLBIP(awstarget.Config{PublicSubnets: []string{"subnet-0a1b", "subnet-2c3d"}}),
	})
	if err != nil {
		log.Fatal(err)
	}
	provider := cloud.Provider() // for expose.New
	fmt.Println(provider.Target.Traits().Name)
	// Output: aws-nlb-ip
}

func ExampleHealthCheck() {
	group, err := aws.HealthCheck(healthprobe.Check{Protocol: healthprobe.HTTP, Path: "/ready", IntervalSeconds: 2})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(*group.HealthCheckPath, *group.HealthCheckPort, *group.HealthCheckIntervalSeconds, *group.Matcher.HttpCode)
	// Output: /ready traffic-port 5 200-399
}
