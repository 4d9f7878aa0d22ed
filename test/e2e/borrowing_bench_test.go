// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/client/informers/externalversions"
	widgetinformer "github.com/knshard/knshard/test/sample/client/injection/informers/sample/v1/widget"
	samplelisters "github.com/knshard/knshard/test/sample/client/listers/sample/v1"
	"github.com/knshard/knshard/test/sample/stats"
)

// borrower is a replica whose share is the namespace "mine", and which runs what it is given as a reconcile there.
type borrower struct {
	*local
	c       *rig.Cluster
	widgets samplelisters.WidgetLister
	jobs    chan func()
	// watches counts its requests to watch Widgets.
	watches atomic.Int64
}

func startBorrower(b *testing.B, c *rig.Cluster) *borrower {
	r := &borrower{c: c, jobs: make(chan func(), 1)}
	cfg := rest.CopyConfig(c.Config)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return stats.RoundTripper(func(req *http.Request) (*http.Response, error) {
			if rig.IsWatch(req, "widgets") {
				r.watches.Add(1)
			}
			return next.RoundTrip(req)
		})
	})
	r.local = startLocal(b, cfg, func(ctx context.Context) context.Context { return sharding.WithShardSelector(ctx, onlyMine) },
		widgetController(func(context.Context) func(context.Context, string) error {
			return func(_ context.Context, key string) error {
				if key == "mine/w0" && len(r.jobs) > 0 {
					(<-r.jobs)()
				}
				return nil
			}
		}))
	r.widgets = widgetinformer.Get(r.ctx).Lister()
	return r
}

func (r *borrower) reconcile(job func()) {
	done := make(chan struct{})
	r.jobs <- func() {
		defer close(done)
		job()
	}
	rig.Check(r.t, r.c.TouchWidget("mine/w0"))
	<-done
}

// writeMeanwhile changes a ConfigMap 100 times a second, until stop is called. A consistent
// list of another type must then wait for etcd to say that this type has not changed.
func writeMeanwhile(c *rig.Cluster) (stop func()) {
	c.SetConfig("busy", nil)
	ctx, cancel := context.WithCancel(c.T.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for i, limiter := 0, rate.NewLimiter(100, 1); limiter.Wait(ctx) == nil; i++ {
			_, _ = c.Kube.CoreV1().ConfigMaps(rig.SystemNamespace).Update(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: "busy"}, Data: map[string]string{"write": strconv.Itoa(i)},
			}, metav1.UpdateOptions{})
		}
	})
	return func() {
		cancel()
		writer.Wait()
	}
}

func eachGate(b *testing.B, run func(*testing.B, *rig.Cluster)) {
	for _, gate := range []rig.Gate{rig.GateOn, rig.GateOff} {
		b.Run(string(gate), func(b *testing.B) { run(b, rig.Start(b, rig.Options{Gate: gate})) })
	}
}

// BenchmarkBorrowing times the first Get in each of 50 namespaces of 50 objects,
// beside other writes, in a replica with 5,000 objects of its own. It then
// compares later Gets with those of a stock lister that has the same objects.
func BenchmarkBorrowing(b *testing.B) {
	eachGate(b, func(b *testing.B, c *rig.Cluster) {
		theirs := rig.Tenants(50)
		c.Populate([]string{"mine"}, 5000, rig.Sized(3500))
		c.Populate(theirs, 50, rig.Sized(3500))
		r := startBorrower(b, c)
		rig.Sleep(b, 3*time.Second)

		stop := writeMeanwhile(c)
		var first []time.Duration
		r.reconcile(func() {
			for _, namespace := range theirs {
				began := time.Now()
				if _, err := r.widgets.Widgets(namespace).Get("w0"); err != nil {
					b.Error(err)
				}
				first = append(first, time.Since(began))
			}
		})
		stop()
		slices.Sort(first)
		rig.Report(b, "first-median-s", first[len(first)/2].Seconds(), 0.3)
		rig.Report(b, "first-longest-s", first[len(first)-1].Seconds(), 0.3)

		stock := externalversions.NewSharedInformerFactory(c.Sample, 0).Sample().V1().Widgets()
		go stock.Informer().RunWithContext(b.Context())
		cache.WaitForCacheSync(b.Context().Done(), stock.Informer().HasSynced)
		r.reconcile(func() {
			for unit, namespaces := range map[string][]string{
				"later/stock": theirs[:1], "later-in-3/stock": theirs[:3], "later-in-50/stock": theirs, "own/stock": {"mine"},
			} {
				rig.Report(b, unit, compareGets(r.widgets, stock.Lister(), namespaces), 1.2)
			}
		})
	})
}

// compareGets lets two listers take short turns, and returns the median ratio of their times.
func compareGets(sharded, stock samplelisters.WidgetLister, namespaces []string) float64 {
	names := rig.Names("w%d", 49)
	took := func(lister samplelisters.WidgetLister) float64 {
		began := time.Now()
		for i := range 20_000 {
			_, _ = lister.Widgets(namespaces[i%len(namespaces)]).Get(names[i%len(names)])
		}
		return time.Since(began).Seconds()
	}
	ratios := make([]float64, 101)
	for i := range ratios {
		ratios[i] = took(sharded) / took(stock)
	}
	slices.Sort(ratios)
	return ratios[len(ratios)/2]
}

// BenchmarkManyFirstReads makes the first Get in each of 1,000 namespaces at once.
func BenchmarkManyFirstReads(b *testing.B) {
	eachGate(b, func(b *testing.B, c *rig.Cluster) {
		theirs := scattered(1000)
		c.Populate(append([]string{"mine"}, theirs...), 2, samplev1.WidgetSpec{})
		r := startBorrower(b, c)
		rig.Sleep(b, 3*time.Second)
		watches, began := r.watches.Load(), time.Now()
		r.reconcile(func() {
			var gets sync.WaitGroup
			for _, namespace := range theirs {
				gets.Go(func() {
					if _, err := r.widgets.Widgets(namespace).Get("w0"); err != nil {
						b.Error(err)
					}
				})
			}
			gets.Wait()
		})
		b.ReportMetric(time.Since(began).Seconds(), "all-answered-s")

		rig.Check(b, c.DeleteWidget(theirs[999]+"/w1"))
		rig.Eventually(b, "the last namespace is watched", func() error {
			w, _, _ := widgetinformer.Get(r.ctx).Informer().GetStore().GetByKey(theirs[999] + "/w1")
			return equal(w.(*samplev1.Widget).DeletionTimestamp != nil, true)
		})
		rig.Sleep(b, 2*time.Second)
		rig.Report(b, "watch-restarts", float64(r.watches.Load()-watches), 10)
	})
}
