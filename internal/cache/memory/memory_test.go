// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package memory

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestCgroupLimit(t *testing.T) {
	const v1, v2 = "sys/fs/cgroup/memory/", "sys/fs/cgroup/"
	for name, tc := range map[string]struct {
		groups string
		files  map[string]string
		want   int64
	}{
		"not Linux":            {"", nil, 0},
		"v2":                   {"0::/\n", map[string]string{v2 + "memory.max": "200\n"}, 200},
		"v2 with no limit":     {"0::/\n", map[string]string{v2 + "memory.max": "max\n"}, 0},
		"the pod's limit":      {"0::/pods/a/c\n", map[string]string{v2 + "pods/a/c/memory.max": "max", v2 + "pods/a/memory.max": "200", v2 + "pods/b/memory.max": "1"}, 200},
		"outside of its root":  {"0::/../c\n", map[string]string{v2 + "memory.max": "200"}, 200},
		"v1 in a container":    {"5:cpu:/x\n4:memory:/pods/a/c\n", map[string]string{v1 + "memory.limit_in_bytes": "200\n"}, 200},
		"v1 with no limit":     {"4:memory:/\n", map[string]string{v1 + "memory.limit_in_bytes": "9223372036854771712\n"}, 0},
		"a file with nonsense": {"0::/\n", map[string]string{v2 + "memory.max": "lots"}, 0},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(tc.groups)}}
		for path, text := range tc.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupLimit(root); got != tc.want {
			t.Errorf("%s: the limit is %d, want %d", name, got, tc.want)
		}
	}
}

func TestLimitFollowsTheContainer(t *testing.T) {
	const gb, none, limitFile = 1_000_000_000, math.MaxInt64, "sys/fs/cgroup/memory.max"
	type step struct{ container, want, soft int64 }
	for name, tc := range map[string]struct {
		goLimit, given int64
		steps          []step
	}{
		"GOMEMLIMIT is no limit":     {5 * gb, 0, []step{{0, 0, 5 * gb}, {10 * gb, 10 * gb, 5 * gb}}},
		"a resize either way":        {none, 0, []step{{10 * gb, 10 * gb, 9 * gb}, {20 * gb, 20 * gb, 18 * gb}, {10 * gb, 10 * gb, 9 * gb}, {0, 0, none}}},
		"a resize across GOMEMLIMIT": {15 * gb, 0, []step{{10 * gb, 10 * gb, 9 * gb}, {20 * gb, 20 * gb, 15 * gb}}},
		"the lower of the two":       {none, 20 * gb, []step{{0, 20 * gb, 18 * gb}, {30 * gb, 20 * gb, 18 * gb}, {10 * gb, 10 * gb, 9 * gb}}},
	} {
		t.Run(name, func(t *testing.T) {
			defer debug.SetMemoryLimit(debug.SetMemoryLimit(tc.goLimit))
			defer func(root fs.FS) { Root = root }(Root)
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				if err := os.CopyFS(dir, fstest.MapFS{"proc/self/cgroup": {Data: []byte("0::/\n")}, limitFile: {Data: []byte("max")}}); err != nil {
					t.Fatal(err)
				}
				Root = os.DirFS(dir)
				l := Follow(t.Context(), tc.given)
				for _, s := range tc.steps {
					synctest.Wait()
					if err := os.WriteFile(filepath.Join(dir, limitFile), []byte(strconv.FormatInt(cmp.Or(s.container, none), 10)), 0o600); err != nil {
						t.Fatal(err)
					}
					time.Sleep(time.Second)
					synctest.Wait()
					if got := (step{s.container, l.Bytes(), debug.SetMemoryLimit(-1)}); got != s {
						t.Errorf("got %+v, want %+v", got, s)
					}
				}
			})
		})
	}
}

func TestCapacityFollowsWhatLasts(t *testing.T) {
	const mb = 1 << 20
	cycles, live, limit := int64(1), int64(10*mb), &Limit{}
	m := newMeter(limit, 0, func() usage { return usage{cycles: cycles, needed: live} })
	if toRead, toKeep := m.Capacity(0); toRead != 0 || toKeep != 0 {
		t.Errorf("with no limit, the capacities are %d and %d", toRead, toKeep)
	}
	limit.bytes.Store(1 << 30)
	collect := func(times int, found, cached int64) int64 {
		var toRead int64
		for range times {
			cycles, live = cycles+1, found
			toRead, _ = m.Capacity(cached)
		}
		return (at(readMark, limit.Bytes()) - toRead) / mb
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
		{"the estimate is too high", 2, 80, 100, -20},
	} {
		if got := collect(step.times, step.live*mb, step.cached*mb); got != step.other {
			t.Errorf("%s: %d MB are set aside, want %d", step.what, got, step.other)
		}
	}
}

func TestReadWaitsForACollectionNearTheLimit(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for bytes, collections := range map[int64]int64{0: 0, 1 << 40: 0, beside + 1: 1} {
		limit, before := &Limit{}, readUsage()
		limit.bytes.Store(bytes)
		free := limit.MakeRoom()
		if got := readUsage().cycles - before.cycles; got != collections || (free == 0) != (bytes == 0) || free > bytes {
			t.Errorf("under a limit of %d, it has %d bytes free after %d collections", bytes, free, got)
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
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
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
