package kube_test

import (
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lbkit/lbkit/internal/kube"
)

func TestOutageExcusesOnlyARefusalSoonAfterIt(t *testing.T) {
	down := fmt.Errorf("get: %w", &net.OpError{Op: "dial", Err: errors.New("connection refused")})
	forbidden := fmt.Errorf("get: %w", apierrors.NewForbidden(corev1.Resource("services"), "web", errors.New("no role")))
	tests := []struct {
		name        string
		first, then error
		after       time.Duration
		want        bool
	}{
		{"soon after", down, forbidden, time.Second, true},
		{"long after", down, forbidden, time.Minute, false},
		{"with no outage", nil, forbidden, 0, false},
		{"after a server error", apierrors.NewInternalError(errors.New("oops")), forbidden, 0, false},
		{"a cloud's refusal", down, errors.New("403"), 0, false},
	}
	for _, tt := range tests {
		var outage kube.Outage
		start := time.Now()
		if outage.Excuses(tt.first, start) || outage.Excuses(tt.then, start.Add(tt.after)) != tt.want {
			t.Errorf("%s: want only the second error excused = %t", tt.name, tt.want)
		}
	}
}
