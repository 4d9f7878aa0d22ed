// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	_ "net/http/pprof" //nolint:gosec // served on loopback only
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"

	"github.com/knshard/knshard/test/sample/client/informers/externalversions"
	sampleclient "github.com/knshard/knshard/test/sample/client/injection/client"
	samplefactory "github.com/knshard/knshard/test/sample/client/injection/informers/factory"
	"github.com/knshard/knshard/test/sample/journal"
	"github.com/knshard/knshard/test/sample/stats"
	"github.com/knshard/knshard/test/sample/widget"
)

var (
	dir          = flag.String("dir", "", "A folder for the journal, and for a file with the address that serves figures.")
	keepJournal  = flag.Bool("journal", true, "With --dir, keep a journal.")
	peaks        = flag.Bool("peaks", false, "Sample the heap and the cache for their peaks.")
	passive      = flag.Bool("passive", false, "Create no child and write no status.")
	probePort    = flag.Int("probe-port", injection.HealthCheckDefaultPort, "The port for health probes, or 0 for none.")
	dropSelector = flag.Bool("drop-selector", false, "Strip shard selectors and exclusions from requests, so that only the client filters.")
	byHand       = flag.String("by-hand", "", "Run a stock Widget informer with this selector, and no election.")
)

// instrument sets up what only tests and benchmarks need.
func instrument(ctx context.Context, cfg *rest.Config) (context.Context, widget.Options) {
	opts := widget.Options{Stats: &stats.Recorder{}, Passive: *passive}
	cfg.Wrap(opts.Stats.Wrap)
	if *dropSelector {
		cfg.Wrap(withoutSelector)
	}
	if *peaks {
		go opts.Stats.TrackPeaks()
	}
	if *dir != "" {
		if err := opts.Stats.Serve(ctx, *dir); err != nil {
			log.Fatal(err)
		}
	}
	if *dir != "" && *keepJournal {
		var err error
		if opts.Journal, err = journal.Create(filepath.Join(*dir, "journal")); err != nil {
			log.Fatal(err)
		}
	}
	if *byHand != "" {
		injection.Default.RegisterInformerFactory(withSelectorByHand)
		ctx = sharedmain.WithHADisabled(ctx)
	}
	if *probePort != injection.HealthCheckDefaultPort {
		ctx = sharedmain.WithHealthProbesDisabled(ctx)
		if *probePort != 0 {
			go func(ctx context.Context) { _ = injection.ServeHealthProbes(ctx, *probePort) }(ctx)
		}
	}
	return ctx, opts
}

func withoutSelector(next http.RoundTripper) http.RoundTripper {
	return stats.RoundTripper(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		query := req.URL.Query()
		if query.Del("shardSelector"); strings.Contains(query.Get("fieldSelector"), "!=") {
			query.Del("fieldSelector")
		}
		req.URL.RawQuery = query.Encode()
		return next.RoundTrip(req)
	})
}

func withSelectorByHand(ctx context.Context) context.Context {
	return context.WithValue(ctx, samplefactory.Key{}, externalversions.NewSharedInformerFactoryWithOptions(
		sampleclient.Get(ctx), controller.GetResyncPeriod(ctx),
		externalversions.WithTweakListOptions(func(opts *metav1.ListOptions) { opts.ShardSelector = *byHand })))
}
