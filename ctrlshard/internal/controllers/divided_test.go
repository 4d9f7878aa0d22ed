// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/knshard/knshard/ctrlshard/internal/relay"
	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
)

// job has every sort of part that a request may.
type job struct {
	types.NamespacedName
	attempt uint64
	flags   [2]bool
	inner   struct{ note string }
}

func jobIn(namespace, name string) job {
	return job{NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}}
}

func TestRequestComesBackAsItWas(t *testing.T) {
	want := jobIn("a\t", "\"b\"\t[é]")
	want.attempt = math.MaxUint64
	want.flags[1] = true
	want.inner.note = "<\t>"
	if got := fromEngineName[job](engineName(replica.Key{Name: want.NamespacedName, Variant: variantOf(want)})); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, text := range []string{encode(reconcile.Request{}), `["a","b","c",true,true,""]`, "", "null"} {
		if got, ok := decode[job](text); ok {
			t.Errorf("%s was taken for %+v", text, got)
		}
	}
}

// fixture is a real controller with one worker and no informer. Its replica is told directly what it has.
type fixture struct {
	t       *testing.T
	replica *replica.Replica
	queue   workqueue.TypedRateLimitingInterface[job]
	// work, if set, is each reconcile's.
	work func(context.Context) error

	mu   sync.Mutex
	done []string
}

func withFixture(t *testing.T, options controller.TypedOptions[job], test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		log := slog.New(slog.DiscardHandler)
		f := &fixture{t: t}
		var err error
		f.replica, err = replica.New(t.Context(), nil, replica.Settings{Mode: replica.Mode{Key: hashrange.Namespace, Leased: true}}, replica.Frontend{Log: log})
		f.check(err)
		options.Reconciler = f
		options.SkipNameValidation = new(true)
		c, err := controller.NewTypedUnmanaged("c", options)
		f.check(err)
		f.check(c.Watch(source.TypedFunc[job](func(_ context.Context, q workqueue.TypedRateLimitingInterface[job]) error {
			f.queue = q
			q.Add(jobIn("a", "at the start"))
			return nil
		})))
		requests, err := NewRequests(func(j job) types.NamespacedName { return j.NamespacedName })
		f.check(err)
		working, run, err := requests.Divide(Inspect(c), Config{Replica: f.replica, Relay: relay.New(nil, "app", log)})
		f.check(err)
		go func() { _ = run(t.Context()) }()
		<-working
		test(f)
	})
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) Reconcile(ctx context.Context, j job) (_ reconcile.Result, err error) {
	if f.work != nil {
		err = f.work(ctx)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		j.Name += ": " + err.Error()
	}
	f.done = append(f.done, j.Name)
	return reconcile.Result{}, nil
}

var errMoved = errors.New("moved")

func (f *fixture) own(namespaces ...string) {
	var ranges hashrange.Set
	for _, namespace := range namespaces {
		ranges = ranges.Union(hashrange.Only(namespace))
	}
	f.replica.Engine.Assign(protocol.Assignment{Cache: ranges, Admit: ranges, Until: time.Now().Add(time.Hour), Cause: errMoved})
	synctest.Wait()
}

func (f *fixture) wantDone(want ...string) {
	f.t.Helper()
	time.Sleep(time.Minute)
	f.mu.Lock()
	defer f.mu.Unlock()
	if diff := cmp.Diff(want, f.done); diff != "" {
		f.t.Errorf("it reconciled (-want +got):\n%s", diff)
	}
	f.done = nil
}

func TestRequestWaitsForItsKey(t *testing.T) {
	withFixture(t, controller.TypedOptions[job]{}, func(f *fixture) {
		f.queue.Add(jobIn("b", "now"))
		f.queue.AddAfter(jobIn("c", "later"), time.Second)
		f.wantDone()
		f.own("a")
		f.wantDone("at the start")
		f.own("a", "b")
		f.wantDone("now")
		f.own("c")
		f.wantDone("later")
	})
}

func TestChangeGoesBeforeWhatWasGained(t *testing.T) {
	withFixture(t, controller.TypedOptions[job]{}, func(f *fixture) {
		f.work = func(context.Context) error {
			time.Sleep(time.Second)
			return nil
		}
		f.queue.Add(jobIn("b", "gained"))
		f.own("a")
		f.own("a", "b")
		f.queue.Add(jobIn("a", "changed"))
		f.wantDone("at the start", "changed", "gained")
	})
}

func TestReconcileIsCancelledWithItsKey(t *testing.T) {
	for _, timeout := range []time.Duration{0, time.Hour} {
		withFixture(t, controller.TypedOptions[job]{ReconciliationTimeout: timeout}, func(f *fixture) {
			f.work = func(ctx context.Context) error {
				if _, timed := ctx.Deadline(); timed != (timeout > 0) {
					return errors.New("the deadline is wrong")
				}
				<-ctx.Done()
				return context.Cause(ctx)
			}
			f.own("a")
			if busy := f.replica.Engine.Busy(hashrange.All()); len(busy) != 1 {
				f.t.Errorf("a drain would wait for %q", busy)
			}
			f.own()
			f.wantDone("at the start: moved")
		})
	}
}

func TestPanicHoldsUpNoDrain(t *testing.T) {
	withFixture(t, controller.TypedOptions[job]{}, func(f *fixture) {
		panicked := false
		f.work = func(context.Context) error {
			if !panicked {
				panicked = true
				panic("once")
			}
			return nil
		}
		f.own("a")
		f.wantDone("at the start")
		if busy := f.replica.Engine.Busy(hashrange.All()); len(busy) > 0 {
			f.t.Errorf("a drain would wait for %q", busy)
		}
	})
}
