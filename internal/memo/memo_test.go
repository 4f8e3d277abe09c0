package memo_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbkit/lbkit/internal/memo"
)

func TestMap(t *testing.T) {
	type zones = memo.Map[string, int]
	tests := []struct {
		name string
		then func(*zones)
		kept bool
	}{
		{"within its life", func(*zones) { time.Sleep(14 * time.Minute) }, true},
		{"after its life", func(*zones) { time.Sleep(16 * time.Minute) }, false},
		{"a later entry does not prolong it", func(m *zones) { time.Sleep(8 * time.Minute); m.Put("b", 2); time.Sleep(8 * time.Minute) }, false},
		{"forgotten by key", func(m *zones) { m.Forget("a") }, false},
		{"forgotten by value", func(m *zones) { m.ForgetFunc(func(v int) bool { return v == 1 }) }, false},
		{"others forgotten", func(m *zones) { m.Forget("b"); m.ForgetFunc(func(v int) bool { return v == 2 }) }, true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var m zones
				m.Put("a", 1)
				tt.then(&m)
				if got, ok := m.Get("a"); ok != tt.kept || ok && got != 1 {
					t.Errorf("Get = %d, %t; want it kept: %t", got, ok, tt.kept)
				}
			})
		})
	}
}
