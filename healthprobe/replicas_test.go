package healthprobe_test

import (
	"fmt"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbkit/lbkit/healthprobe"
)

// An Index reads one pod for a run of replicas. Whichever field of one replica
// differs, fields that Kubernetes adds later included, it must answer as a scan does.
func TestIndexNoticesAReplicaThatDiffers(t *testing.T) {
	const ports = "ports: [{name: app, containerPort: 8080}, {name: appx, containerPort: 9090}]"
	svc := webService(decode[[]corev1.ServicePort](t, "[{port: 80, targetPort: app}, {port: 8080}, {port: 8080, protocol: UDP}]")...)
	for _, handler := range []string{
		"httpGet: {port: app, path: /up, httpHeaders: [{name: Host, value: a}]}", "httpGet: {port: 8080}",
		"tcpSocket: {port: 8080}", "grpc: {port: 8080, service: a}", "exec: {command: [up]}",
	} {
		container := "[{" + ports + ", restartPolicy: Always, readinessProbe: {periodSeconds: 5, timeoutSeconds: 2, successThreshold: 2, failureThreshold: 4, " + handler + "}}]"
		for _, list := range []string{"containers", "initContainers"} {
			t.Run(list+" "+handler, func(t *testing.T) {
				replica := webPod(decode[corev1.PodSpec](t, "{"+list+": "+container+"}"))
				odd, disagreed := replica.DeepCopy(), 0
				pods := []*corev1.Pod{replica, odd, replica}
				varyEachField(reflect.ValueOf(&odd.Spec).Elem(), "spec", func(path string) {
					for _, port := range svc.Spec.Ports {
						want, wantErr := healthprobe.Resolve(svc, port, pods)
						got, err := healthprobe.NewIndex(pods).Resolve(svc, port)
						if !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
							t.Errorf("%s differs: the index gives %+v, %v; a scan gives %+v, %v", path, got, err, want, wantErr)
						}
						if want.HasNote(healthprobe.PodsDisagree) {
							disagreed++
						}
					}
				})
				if disagreed == 0 {
					t.Error("no change made the pods disagree; the comparison says nothing")
				}
			})
		}
	}
}

// varyEachField changes one field below v at a time, calls try, and undoes the change.
func varyEachField(v reflect.Value, path string, try func(path string)) {
	if !v.CanSet() {
		return
	}
	other := reflect.New(v.Type()).Elem()
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			varyEachField(v.Field(i), path+"."+v.Type().Field(i).Name, try)
		}
		return
	case reflect.Pointer:
		if v.IsNil() {
			other.Set(reflect.New(v.Type().Elem()))
		} else {
			varyEachField(v.Elem(), path, try)
		}
	case reflect.Slice:
		for i := range v.Len() {
			varyEachField(v.Index(i), fmt.Sprintf("%s[%d]", path, i), try)
		}
		other.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 1, 1), v))
	case reflect.String:
		other.SetString(v.String() + "x")
	case reflect.Int32, reflect.Int64:
		other.SetInt(v.Int() + 1)
	case reflect.Bool:
		other.SetBool(!v.Bool())
	default:
		return
	}
	original := reflect.ValueOf(v.Interface())
	v.Set(other)
	try(path)
	v.Set(original)
}
