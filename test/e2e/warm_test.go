// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/journal"
)

// The watch lags without failing, and the resource is quiet, so only a bookmark can prove the cache current.
func TestWarmCacheCatchesUpWithNoSecondRead(t *testing.T) {
	bothGates(t, func(t *testing.T, gate rig.Gate) {
		c := rig.Start(t, rig.Options{Gate: gate})
		key := c.Populate(rig.Tenants(1), 1, samplev1.WidgetSpec{})[0]
		client := c.Sample.SampleV1()
		var reads atomic.Int32
		informer := shardcache.New(shardcache.Config{
			Name: "widgets", Key: hashrange.Namespace, Log: slog.New(slog.DiscardHandler),
			List: func(ctx context.Context, r shardcache.Request) (runtime.Object, error) {
				if r.Options.Limit > 1 {
					reads.Add(1)
					time.Sleep(time.Second / 2) // A quick read would simply be repeated.
				}
				return client.Widgets(r.Namespace).List(ctx, r.Options)
			},
			Watch: func(ctx context.Context, r shardcache.Request) (watch.Interface, error) {
				if *r.Options.TimeoutSeconds > 10 {
					return watch.NewFake(), nil
				}
				return client.Widgets("").Watch(ctx, r.Options)
			},
		})
		go informer.RunWithContext(t.Context())
		all := hashrange.All()
		informer.Hold(nil, all)
		rig.Eventually(t, "it is warm", func() error { return equal(informer.Status().Warm.String(), all.String()) })

		rig.Check(t, c.TouchWidget(key))
		c.SetConfig("unrelated", nil)
		want := c.Widgets()[key].ResourceVersion
		informer.Hold(all, nil)
		rig.Eventually(t, "it is synced", func() error { return equal(informer.Status().Synced.String(), all.String()) })
		if cached, _, _ := informer.GetStore().GetByKey(key); cached.(metav1.Object).GetResourceVersion() != want {
			t.Errorf("it is synced with an old version")
		}
		if reads.Load() != 1 {
			t.Errorf("it read %d times", reads.Load())
		}
	})
}

// populateLarge makes 80 MB of objects, of which half is enough for a warm handover, and returns the keys of busy Widgets beside them.
func populateLarge(c *rig.Cluster) (busy []string, total int) {
	total = createLarge(c)
	busy = c.Populate(rig.Tenants(20), 1, rig.Busy)
	return busy, total + len(busy)
}

// createLarge returns how many idle Widgets it has made. The bytes are in their
// children, since protobuf is quick to decode under the race detector, and JSON is not.
func createLarge(c *rig.Cluster) int {
	keys := c.PopulateAs("large", rig.Tenants(20), 10, samplev1.WidgetSpec{})
	createChildrenOfSize(c, keys, 400_000)
	return len(keys)
}

// holdReads keeps the reads of Widgets waiting while held is set.
func holdReads(held *atomic.Bool) rig.Rule {
	return func(_ http.ResponseWriter, req *http.Request) bool {
		read := rig.IsList(req, "widgets") && !strings.Contains(req.URL.Path, "/namespaces/") && req.URL.Query().Get("limit") != "1"
		for read && held.Load() && req.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		return false
	}
}

func TestKeysAreServedWhileTheirNextOwnerReads(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		gate   rig.Gate
		key    string
		errors float64
	}{
		"gate on":                  {rig.GateOn, "--by-uid=false", 0},
		"gate off, a flaky server": {rig.GateOff, "--by-uid=false", 0.1},
		"by owner":                 {rig.GateOn, "--by-owner", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Gate: tc.gate})
			c.SetTiming(time.Minute, 40*time.Second, 10*time.Second)
			busy, total := populateLarge(c)
			args := []string{tc.key, "--passive", "--drain-limit=2m"}
			giver := c.Leased("a", args...)
			c.WaitLevel(total, giver)

			var held atomic.Bool
			held.Store(true)
			proxy := c.Proxy()
			proxy.Set(holdReads(&held))
			taker := c.Leased("b", append(args, proxy.Env)...)
			c.WaitJoined(taker)
			proxy.Set(rig.Chain(holdReads(&held), rig.Scatter(tc.errors, apierrors.NewServiceUnavailable("busy"))))
			for i, offer := range []func(){func() {}, giver.Terminate} {
				held.Store(true)
				offer()
				rig.Eventually(t, "rows are offered", func() error { return positive(strings.Count(taker.Log(), "Was offered rows") - i) })
				for range 2 {
					c.WaitResumed(busy, time.Now(), giver, taker)
				}
				if held.Store(false); i == 0 {
					taker.WaitForLog("Synced rows")
					c.WaitExact(giver, taker)
				}
			}
			if code := giver.Wait(); code != 0 || strings.Count(giver.Log(), "their takers have read them") < 2 {
				t.Errorf("the giver exited with status %d, or did not wait for the taker", code)
			}
			c.WaitLevel(total, taker)
			c.WaitResumed(busy, time.Now(), taker)
			c.CheckSafety(giver, taker)
		})
	}
}

func TestChangesGoBeforeGainedKeys(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(20), 20, samplev1.WidgetSpec{Work: metav1.Duration{Duration: 60 * time.Millisecond}})
	leaver, heir := c.Leased("a", "--passive"), c.Leased("b", "--passive", "--threads=2")
	c.WaitLevel(len(keys), leaver, heir)
	c.WaitResumed(keys, leaver.Started, leaver, heir)
	var kept, gained []string
	for key, holder := range c.WaitExact(leaver, heir) {
		if holder == heir {
			kept = append(kept, key)
		} else {
			gained = append(gained, key)
		}
	}

	leaver.Stop()
	stopped := time.Now()
	c.WaitLevel(len(keys), heir)
	changed := time.Now()
	rig.Check(t, c.TouchWidget(kept[0]))
	c.WaitResumed(kept[:1], changed, heir)
	c.WaitResumed(gained, stopped.Add(-time.Second), heir)
	before := 0
	for _, e := range heir.Journal() {
		if e.Event != journal.Start || e.Time.Before(changed) {
			continue
		}
		if e.Key == kept[0] {
			break
		}
		before++
	}
	if before > len(gained)/3 {
		t.Errorf("the change waited behind %d of %d gained keys", before, len(gained))
	}
}
