package aws_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	cloudprovider "k8s.io/cloud-provider"
	_ "k8s.io/cloud-provider-aws/pkg/providers/v1" // registers "aws"
	"k8s.io/cloud-provider/controllers/service"
	"k8s.io/component-base/featuregate"
	controllermetrics "k8s.io/component-base/metrics/prometheus/controllers"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/e2e/testbed"
	"github.com/lbkit/lbkit/providers/aws/awstarget"
)

const clusterID = "e2e"

// world is a real API server, moto, and the real controller between them.
type world struct {
	*moto
	cluster  *testbed.Cluster
	provider expose.Provider
	client   *expose.Client
	subnet   string
}

func startWorld(t *testing.T) *world {
	t.Helper()
	w := &world{moto: startMoto(t), cluster: testbed.Start(t, testbed.Options{})}
	vpc, instance := w.buildNetwork(t.Context())
	must(w.cluster.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node"},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///" + region + "a/" + instance},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}, metav1.CreateOptions{}))
	w.runController(t, vpc)
	w.provider = w.moto.provider(awstarget.Config{PublicSubnets: []string{w.subnet}})
	w.client = must(expose.New(w.cluster.Config, w.provider, expose.Options{Owner: "e2e", PollInterval: 200 * time.Millisecond}))
	return w
}

// buildNetwork makes a VPC with one subnet, and an instance in it.
func (w *world) buildNetwork(ctx context.Context) (vpc, instance string) {
	client := ec2.NewFromConfig(w.config)
	owned := func(kind types.ResourceType) []types.TagSpecification {
		return []types.TagSpecification{{ResourceType: kind, Tags: []types.Tag{{Key: new("kubernetes.io/cluster/" + clusterID), Value: new("owned")}}}}
	}
	vpc = *must(client.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16")})).Vpc.VpcId
	w.subnet = *must(client.CreateSubnet(ctx, &ec2.CreateSubnetInput{
		VpcId: &vpc, CidrBlock: new("10.0.0.0/24"), AvailabilityZone: new(region + "a"), TagSpecifications: owned(types.ResourceTypeSubnet),
	})).Subnet.SubnetId
	group := must(client.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		VpcId: &vpc, GroupName: new("nodes"), Description: new("nodes"), TagSpecifications: owned(types.ResourceTypeSecurityGroup),
	})).GroupId
	run := must(client.RunInstances(ctx, &ec2.RunInstancesInput{
		ImageId: new("ami-12c6146b"), MinCount: new(int32(1)), MaxCount: new(int32(1)), SubnetId: &w.subnet,
		SecurityGroupIds: []string{*group}, TagSpecifications: owned(types.ResourceTypeInstance),
	}))
	return vpc, *run.Instances[0].InstanceId
}

// confine gives the controller, which reads the SDK's settings from the
// environment, fake credentials and no way but the one to moto.
func confine(t *testing.T, endpoint string) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_REGION": region,
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_EC2_METADATA_SERVICE_ENDPOINT": endpoint, "AWS_ENDPOINT_URL": endpoint,
	} {
		t.Setenv(name, value)
	}
}

func (w *world) runController(t *testing.T, vpc string) {
	confine(t, *w.config.BaseEndpoint)
	config := fmt.Sprintf("[Global]\nRegion=%s\nVPC=%s\nSubnetID=%s\nKubernetesClusterID=%s\n", region, vpc, w.subnet, clusterID)
	for i, api := range []string{"EC2", "Elastic Load Balancing", "Elastic Load Balancing v2", "KMS"} {
		config += fmt.Sprintf("[ServiceOverride \"%d\"]\nService=%s\nRegion=%s\nURL=%s\nSigningRegion=%[3]s\nSigningName=%[5]s\n",
			i, api, region, *w.config.BaseEndpoint, []string{"ec2", "elasticloadbalancing", "elasticloadbalancing", "kms"}[i])
	}
	cloud := must(cloudprovider.GetCloudProvider("aws", strings.NewReader(config)))

	ctx, cancel := context.WithCancel(context.Background())
	factory := informers.NewSharedInformerFactory(w.cluster.Client, 0)
	cloud.Initialize(clientBuilder{w.cluster}, ctx.Done())
	cloud.(cloudprovider.InformerUser).SetInformers(factory)
	core := factory.Core().V1()
	controller := must(service.New(cloud, w.cluster.Client, core.Services(), core.Nodes(), clusterID, featuregate.NewFeatureGate()))
	factory.Start(ctx.Done())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		controller.Run(ctx, 1, controllermetrics.NewControllerManagerMetrics("e2e"))
	}()
	t.Cleanup(func() {
		cancel()
		<-stopped
		factory.Shutdown()
	})
}

// clientBuilder gives the controller the cluster's one client, under any name.
type clientBuilder struct{ cluster *testbed.Cluster }

func (b clientBuilder) Config(string) (*rest.Config, error)         { return b.cluster.Config, nil }
func (b clientBuilder) ConfigOrDie(string) *rest.Config             { return b.cluster.Config }
func (b clientBuilder) Client(string) (kubernetes.Interface, error) { return b.cluster.Client, nil }
func (b clientBuilder) ClientOrDie(string) kubernetes.Interface     { return b.cluster.Client }

// app creates a pod with a readiness probe, and returns a Spec that exposes it.
func (w *world) app(t *testing.T) expose.Spec {
	namespace, labels := w.cluster.Namespace(t), map[string]string{"app": "web"}
	must(w.cluster.Client.CoreV1().Pods(namespace).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Labels: labels},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "app", Image: "registry.example/app:1", Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
			ReadinessProbe: &corev1.Probe{
				ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/ready", Port: intstr.FromString("http")}},
				PeriodSeconds: 15, FailureThreshold: 4,
			},
		}}},
	}, metav1.CreateOptions{}))
	return expose.Spec{
		Namespace: namespace, Name: "web", Selector: labels, Scope: expose.Public,
		Ports: []expose.Port{{Port: 80, TargetPort: intstr.FromString("http")}},
	}
}
