// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package memory

import (
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestLowest(t *testing.T) {
	const v1, v2, none = "sys/fs/cgroup/memory/", "sys/fs/cgroup/", math.MaxInt64
	for name, tc := range map[string]struct {
		goLimit int64
		groups  string
		files   map[string]string
		want    Limit
	}{
		"not Linux":               {none, "", nil, 0},
		"GOMEMLIMIT":              {3 << 30, "", nil, 3 << 30},
		"v2":                      {none, "0::/\n", map[string]string{v2 + "memory.max": "200\n"}, 200},
		"v2 with no limit":        {none, "0::/\n", map[string]string{v2 + "memory.max": "max\n"}, 0},
		"v2 below GOMEMLIMIT":     {3 << 30, "0::/\n", map[string]string{v2 + "memory.max": "200\n"}, 200},
		"v2 above GOMEMLIMIT":     {1 << 30, "0::/\n", map[string]string{v2 + "memory.max": "2147483648\n"}, 1 << 30},
		"GOMEMLIMIT with no unit": {512, "", nil, 0},
		"the pod's limit":         {none, "0::/pods/a/c\n", map[string]string{v2 + "pods/a/c/memory.max": "max", v2 + "pods/a/memory.max": "200", v2 + "pods/b/memory.max": "1"}, 200},
		"outside of its root":     {none, "0::/../c\n", map[string]string{v2 + "memory.max": "200"}, 200},
		"v1 in a container":       {none, "5:cpu:/x\n4:memory:/pods/a/c\n", map[string]string{v1 + "memory.limit_in_bytes": "200\n"}, 200},
		"v1 with no limit":        {none, "4:memory:/\n", map[string]string{v1 + "memory.limit_in_bytes": "9223372036854771712\n"}, 0},
		"a file with nonsense":    {none, "0::/\n", map[string]string{v2 + "memory.max": "lots"}, 0},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(tc.groups)}}
		for path, text := range tc.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := lowest(tc.goLimit, root); got != tc.want {
			t.Errorf("%s: the limit is %d, want %d", name, got, tc.want)
		}
	}
}

func TestCapacityFollowsWhatLasts(t *testing.T) {
	const mb, limit = 1 << 20, Limit(1 << 30)
	cycles, live := int64(1), int64(10*mb)
	m := newMeter(limit, 0, func() (int64, int64) { return cycles, live })
	collect := func(times int, found, cached int64) (capacity int64) {
		for range times {
			cycles, live = cycles+1, found
			capacity = m.Capacity(cached)
		}
		return (limit.live() - capacity) / mb
	}
	for _, step := range []struct {
		what                string
		times               int
		live, cached, other int64
	}{
		{"rows are cached", samples, 310, 300, 10},
		{"pages are in flight", samples - 1, 400, 300, 10},
		{"they are gone", 1, 310, 300, 10},
		{"something else grows", samples, 400, 300, 100},
		{"rows are evicted after a collection", 1, 400, 100, 100},
		{"the estimate is too high", 2, 50, 100, 10},
	} {
		if got := collect(step.times, step.live*mb, step.cached*mb); got != step.other {
			t.Errorf("%s: %d MB are set aside, want %d", step.what, got, step.other)
		}
	}
}

func TestWeighIsNearTheHeap(t *testing.T) {
	container := `{"name":"step","image":"example.test/image:v1","command":["sh","-c"],"env":[{"name":"HOME","value":"/home"}],` +
		`"resources":{"limits":{"cpu":"1","memory":"1Gi"}},"volumeMounts":[{"name":"work","mountPath":"/work"}]}`
	pod := `{"kind":"Pod","metadata":{"name":"a-pod","creationTimestamp":"2026-01-01T00:00:00Z","labels":{"app":"x","tier":"y"}},` +
		`"spec":{"containers":[` + strings.Repeat(container+",", 4) + container + `]}}`
	data := func(size int) string { return fmt.Sprintf(`{"data":{"key":%q}}`, strings.Repeat("x", size)) }
	nearHeap[corev1.Pod](t, pod)
	nearHeap[unstructured.Unstructured](t, pod)
	for _, size := range []int{10, 3500, 16_000, 40_000} {
		nearHeap[corev1.ConfigMap](t, data(size))
	}
}

func nearHeap[T any](t *testing.T, text string) {
	t.Helper()
	live := func() int64 {
		runtime.GC()
		runtime.GC()
		_, bytes := readHeap()
		return bytes
	}
	objects, before, weight := make([]*T, 500), live(), int64(0)
	for i := range objects {
		if err := json.Unmarshal([]byte(text), &objects[i]); err != nil {
			t.Fatal(err)
		}
		weight += Weigh(objects[i])
	}
	if ratio := float64(weight) / float64(live()-before); ratio < 0.8 || ratio > 1.2 {
		t.Errorf("%T of %d bytes: the weight is %.2f times the heap", objects[0], len(text), ratio)
	}
	runtime.KeepAlive(objects)
}

func TestWeighEndsInACycle(t *testing.T) {
	type link struct{ Next *link }
	l := &link{}
	if l.Next = l; Weigh(l) > 8*maxDepth {
		t.Errorf("Weigh() = %d", Weigh(l))
	}
}
