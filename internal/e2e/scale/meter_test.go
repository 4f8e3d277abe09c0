package scale_test

import (
	"io"
	"maps"
	"net/http"
	"runtime"
	"runtime/metrics"
	"strconv"
	"strings"
	"sync"
	"time"
)

// meter counts requests to the API server.
type meter struct {
	mu sync.Mutex
	counts
}

type counts struct {
	requests int
	// kinds splits the requests by method and resource.
	kinds map[string]int
	// watching is how many watches are open, and mostWatching its peak.
	watching, mostWatching int
}

func (m *meter) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.mostWatching = max(m.mostWatching, m.watching)
}

func (m *meter) reset() { m.update(func() { m.counts = counts{watching: m.watching} }) }

func (m *meter) read() (c counts) {
	m.update(func() { c = m.counts; c.kinds = maps.Clone(c.kinds) })
	return c
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (m *meter) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		verb := r.Method
		if r.URL.Query().Has("watch") {
			verb = "WATCH"
		}
		m.update(func() {
			if m.requests++; m.kinds == nil {
				m.kinds = map[string]int{}
			}
			m.kinds[verb+" "+resourceOf(r.URL.Path)]++
		})
		response, err := next.RoundTrip(r)
		if err == nil && verb == "WATCH" {
			m.update(func() { m.watching++ })
			response.Body = watchBody{response.Body, sync.OnceFunc(func() { m.update(func() { m.watching-- }) })}
		}
		return response, err
	})
}

// resourceOf turns /api/v1/namespaces/x/services/y into services/*.
func resourceOf(path string) string {
	parts := strings.Split(strings.TrimPrefix(path, "/api/v1/"), "/")
	if parts[0] == "namespaces" && len(parts) > 2 {
		parts = parts[2:]
	}
	return parts[0] + strings.Repeat("/*", len(parts)-1)
}

type watchBody struct {
	io.ReadCloser
	closed func()
}

func (b watchBody) Close() error {
	b.closed()
	return b.ReadCloser.Close()
}

// serverCPU returns the seconds of CPU that the API server has used. Unlike the
// clock, it says little of what else the machine is doing.
func (w *world) serverCPU() float64 {
	page, err := w.cluster.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(w.ctx)
	w.check(err)
	_, rest, _ := strings.Cut(string(page), "\nprocess_cpu_seconds_total ")
	value, _, _ := strings.Cut(rest, "\n")
	seconds, err := strconv.ParseFloat(value, 64)
	w.check(err)
	return seconds
}

// peakHeap returns the most bytes that the whole process had on its heap during
// work, garbage included.
func peakHeap(work func()) (peak uint64) {
	runtime.GC()
	done := make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for tick := time.Tick(10 * time.Millisecond); ; {
			metrics.Read(sample)
			peak = max(peak, sample[0].Value.Uint64())
			select {
			case <-done:
				return
			case <-tick:
			}
		}
	})
	defer sampler.Wait()
	defer close(done)
	work()
	return
}
