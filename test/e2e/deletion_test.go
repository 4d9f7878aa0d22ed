// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/journal"
)

var (
	leastDeletions = flag.Int("deletions", 400, "How many deletions TestNoDeletionIsLostInAMove makes at least.")
	deletionMoves  = flag.Int("deletion-moves", 4, "How many replicas join or stop meanwhile.")
)

// turnover creates and deletes Widgets, up to 100 a second. Every other one is deleted at once.
// The rest live for about a second, and so mostly end when their replica removes its finalizer.
type turnover struct {
	c    *rig.Cluster
	stop func()

	mu sync.Mutex
	// asked has the time just before each deletion was requested.
	asked map[string]time.Time
}

func startTurnover(c *rig.Cluster, namespaces []string) *turnover {
	ctx, cancel := context.WithCancel(c.T.Context())
	var workers errgroup.Group
	o := &turnover{c: c, asked: map[string]time.Time{}}
	o.stop = func() {
		cancel()
		rig.Check(c.T, workers.Wait())
	}
	for worker := range 4 {
		workers.Go(func() error { return o.run(ctx, worker, namespaces) })
	}
	return o
}

func (o *turnover) run(ctx context.Context, worker int, namespaces []string) error {
	var living []string
	pace := time.NewTicker(40 * time.Millisecond)
	defer pace.Stop()
	for i := 0; ctx.Err() == nil; i++ {
		<-pace.C
		w := &samplev1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: namespaces[(i/2+worker)%len(namespaces)], Name: fmt.Sprintf("brief-%d-%d", worker, i)}}
		if _, err := o.c.Sample.SampleV1().Widgets(w.Namespace).Create(o.c.T.Context(), w, metav1.CreateOptions{}); err != nil {
			return err
		}
		key := w.Namespace + "/" + w.Name
		if i%2 == 1 {
			living = append(living, key)
			if len(living) <= 12 {
				continue
			}
			key = living[0]
			living = living[1:]
		}
		o.mu.Lock()
		o.asked[key] = time.Now()
		o.mu.Unlock()
		if err := o.c.DeleteWidget(key); err != nil {
			return err
		}
	}
	return nil
}

func (o *turnover) deletions() map[string]time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.asked)
}

func (o *turnover) waitFor(deletions int) {
	o.c.T.Helper()
	rig.Eventually(o.c.T, "enough Widgets are deleted", func() error { return positive(len(o.deletions()) + 1 - deletions) })
}

// wantNoneLost is for after stop. It wants each deletion since a time to reach a delete handler and ObserveDeletion, and none to come early.
func (o *turnover) wantNoneLost(t *testing.T, since time.Time) {
	t.Helper()
	o.c.WaitResumed(sortedKeys(o.survivors()), time.Time{}, o.c.Replicas...)
	asked := o.deletions()
	for _, r := range o.c.Replicas {
		for _, e := range r.Journal() {
			if (e.Event == journal.Deleted || e.Event == journal.Observed) && e.Time.Before(asked[e.Key]) {
				t.Errorf("%s was live when %s had %q for it", e.Key, r.Name, e.Event)
			}
		}
	}
	o.c.CheckSafety(o.c.Replicas...)

	maps.DeleteFunc(asked, func(_ string, at time.Time) bool { return at.Before(since) })
	rig.EventuallyWithin(t, 30*time.Second, "no deletion is lost", func() error {
		var errs []error
		for _, event := range []journal.Event{journal.Deleted, journal.Observed} {
			heard := rig.Count(event, o.c.Replicas...)
			lost := maps.Clone(asked)
			maps.DeleteFunc(lost, func(key string, _ time.Time) bool { return heard[key] > 0 })
			if len(lost) > 0 {
				key := sortedKeys(lost)[0]
				errs = append(errs, fmt.Errorf("no journal has %q for %d of %d, such as %s at %s", event, len(lost), len(asked), key, lost[key].Format(time.StampMilli)))
			}
		}
		return errors.Join(errs...)
	})
	t.Logf("none of %d deletions was lost", len(asked))
}

// survivors waits until every Widget that was deleted is gone, and returns the others.
func (o *turnover) survivors() (widgets map[string]*samplev1.Widget) {
	o.c.T.Helper()
	rig.Eventually(o.c.T, "the finalizers are removed", func() error {
		widgets = o.c.Widgets()
		for key := range o.deletions() {
			if widgets[key] != nil {
				return fmt.Errorf("%s is still there", key)
			}
		}
		return nil
	})
	return widgets
}

func waitOwning(t *testing.T, replicas ...*rig.Replica) {
	t.Helper()
	for _, r := range replicas {
		rig.Eventually(t, r.Name+" has a share", func() error { return positive(r.State().Owned) })
	}
}

func TestNoDeletionIsLostInAMove(t *testing.T) {
	t.Parallel()
	// With four workers, a replica takes longer to get through its queue of these than a leaver has.
	slow := samplev1.WidgetSpec{Work: metav1.Duration{Duration: time.Second}, Every: metav1.Duration{Duration: time.Millisecond}}
	for name, tc := range map[string]struct {
		gate rig.Gate
		flag string
		spec samplev1.WidgetSpec
	}{
		"gate on":      {gate: rig.GateOn, flag: "--by-uid=false"},
		"a deep queue": {gate: rig.GateOff, flag: "--primary=false", spec: slow},
		"by UID":       {gate: rig.GateOn, flag: "--by-uid"},
		"by owner":     {gate: rig.GateOff, flag: "--by-owner"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Gate: tc.gate})
			namespaces := scattered(24)
			standing := c.Populate(namespaces, 12, tc.spec)
			// A child's deletion would pass for its Widget's.
			args := []string{tc.flag, "--passive", "--threads=4"}
			waitOwning(t, c.Leased("first", args...), c.Leased("second", args...))

			o := startTurnover(c, namespaces)
			for move := range *deletionMoves {
				o.waitFor(*leastDeletions * (move + 1) / (*deletionMoves + 1))
				if move%2 == 0 {
					waitOwning(t, c.Leased(fmt.Sprint("joiner-", move), args...))
				} else {
					c.Live()[0].Stop()
				}
			}
			o.waitFor(*leastDeletions)
			o.stop()
			rig.Parallel(t, len(standing), func(i int) error { return c.PatchWidget(standing[i], `{"spec":{"work":"0s","every":"0s"}}`) })
			o.wantNoneLost(t, time.Time{})
		})
	}
}

func TestNoDeletionIsLostOnceADeadReplicasRowsAreRead(t *testing.T) {
	bothGates(t, func(t *testing.T, gate rig.Gate) {
		c := rig.Start(t, rig.Options{Gate: gate})
		// The owner is late after two renewal periods, which leaves most of this lease duration.
		c.SetTiming(15*time.Second, 10*time.Second, time.Second)
		namespaces := scattered(24)
		total := len(c.Populate(namespaces, 4, samplev1.WidgetSpec{}))
		victim, peers := c.Leased("a", "--passive"), []*rig.Replica{c.Leased("b", "--passive"), c.Leased("c", "--passive")}
		c.WaitLevel(total, c.Replicas...)
		o := startTurnover(c, namespaces)
		o.waitFor(50)
		victim.Kill()
		rows := reported(c, (*table.Report).SyncedRanges, victim)
		if rows.Empty() {
			t.Fatal("the victim had no rows")
		}
		takenOver := func() bool { return reported(c, (*table.Report).SyncedRanges, peers...).Covers(rows) }

		rig.Eventually(t, "the peers have read the victim's rows", func() error {
			if takenOver() {
				t.Fatal("the rows were not read before they were taken over")
			}
			warm := reported(c, func(r *table.Report) hashrange.Set { return table.Ranges(r.Warm) }, peers...)
			return equal(warm.Covers(rows), true)
		})
		read := time.Now()
		rig.Eventually(t, "the rows are taken over", func() error { return equal(takenOver(), true) })
		o.stop()
		o.wantNoneLost(t, read)
	})
}

// The usual watch lags without failing, and the resource is quiet, so only a bookmark can end the flush.
func TestFlushDeliversADeletionThatNoReadShows(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	key := beside(c.Populate(rig.Tenants(1), 1, samplev1.WidgetSpec{})[0], "brief")
	client := c.Sample.SampleV1()
	informer := shardcache.New(shardcache.Config{
		Name: "widgets", Key: hashrange.Namespace, Fixed: hashrange.All(), Log: slog.New(slog.DiscardHandler),
		List: func(ctx context.Context, r shardcache.Request) (runtime.Object, error) {
			return client.Widgets(r.Namespace).List(ctx, r.Options)
		},
		Watch: func(ctx context.Context, r shardcache.Request) (watch.Interface, error) {
			if *r.Options.TimeoutSeconds > 10 {
				return watch.NewFake(), nil
			}
			return client.Widgets("").Watch(ctx, r.Options)
		},
	})
	var heard atomic.Int32
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(any) { heard.Add(1) }})
	rig.Check(t, err)
	go informer.RunWithContext(t.Context())
	rig.Eventually(t, "it has synced", func() error { return equal(informer.HasSynced(), true) })

	rig.Check(t, c.CreateWidget(key, samplev1.WidgetSpec{}))
	rig.Check(t, c.PatchWidget(key, `{"metadata":{"finalizers":null}}`))
	rig.Check(t, c.DeleteWidget(key))
	c.SetConfig("unrelated", nil)
	flushed := make(chan int32, 1)
	began := time.Now()
	informer.Flush(t.Context(), func() { flushed <- heard.Load() })
	rig.Eventually(t, "the flush is done", func() error { return positive(len(flushed)) })
	t.Logf("the flush took %v", time.Since(began))
	rig.Check(t, equal(<-flushed, 1))
}

// reported returns some ranges of the replicas' reports, together.
func reported(c *rig.Cluster, of func(*table.Report) hashrange.Set, replicas ...*rig.Replica) (ranges hashrange.Set) {
	c.T.Helper()
	for _, r := range replicas {
		_, report, err := c.Bucket(r.Name)
		rig.Check(c.T, err)
		ranges = ranges.Union(of(report))
	}
	return ranges
}
