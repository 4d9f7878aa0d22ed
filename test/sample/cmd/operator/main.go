// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command operator is the sample controller on controller-runtime, for the tests and benchmarks of ctrlshard.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1alpha1 "github.com/knshard/knshard/test/sample/apis/fleet/v1alpha1"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/knshard/knshard/ctrlshard"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/journal"
	"github.com/knshard/knshard/test/sample/stats"
)

var (
	dir           = flag.String("dir", "", "A folder for the journal, and for a file with the address that serves figures.")
	keepJournal   = flag.Bool("journal", true, "Keep a journal.")
	probePort     = flag.Int("probe-port", 0, "The port for health probes, or 0 for none.")
	qps           = flag.Float64("kube-api-qps", -1, "The client's rate limit.")
	burst         = flag.Int("kube-api-burst", 1, "The client's burst.")
	id            = flag.String("id", "sample", "The LeaderElectionID.")
	stock         = flag.Bool("stock", false, "Use a stock manager.")
	defaultTiming = flag.Bool("default-timing", false, "Leave the election's timing at controller-runtime's default.")
	threads       = flag.Int("threads", 16, "The workers of each controller.")
	plainQueue    = flag.Bool("plain-queue", false, "Use no priority queue.")
	byOwner       = flag.Bool("by-owner", false, "Divide Widgets, their children and Chassis by owner.")
	drainLimit    = flag.Duration("drain-limit", 20*time.Second, "The drain limit.")
	memoryLimit   = flag.Int64("memory-limit", 0, "The memory limit in bytes, or 0 for the container's.")
	with          = flag.String("with", "", "The parts to run beside the controller of Widgets, separated by commas.")
)

// operator is what each part is given.
type operator struct {
	ctrl.Manager
	client  client.Client
	journal *journal.Writer
	stats   *stats.Recorder
}

// part is something that an operator may have. Either function may be nil.
type part struct {
	configure func(*ctrl.Options) []ctrlshard.Option
	add       func(*operator) error
}

var parts = map[string]part{
	"peers":      {configurePeers, addPeers},
	"leader":     {nil, addLeader},
	"channels":   {configureChannels, addChannels},
	"cluster":    {nil, addClusterScoped},
	"late":       {nil, addLate},
	"everywhere": {nil, addEverywhere},
	"writes":     {configureWrites, addWrites},
	"options":    {configureOptions, addRemoval},
	"namespaces": {configureNamespaces, nil},
	"on-leader":  {func(*ctrl.Options) []ctrlshard.Option { return []ctrlshard.Option{ctrlshard.OnLeader("widget")} }, nil},
}

func main() {
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	o := &operator{stats: &stats.Recorder{}}
	if *keepJournal {
		if o.journal, err = journal.Create(filepath.Join(*dir, "journal")); err != nil {
			return err
		}
	}
	cfg := ctrl.GetConfigOrDie()
	cfg.QPS = float32(*qps)
	cfg.Burst = *burst
	cfg.Wrap(o.stats.Wrap)

	chosen := []part{{configureWidgets, addWidgets}}
	for name := range strings.FieldsFuncSeq(*with, func(r rune) bool { return r == ',' }) {
		p, ok := parts[name]
		if !ok {
			return fmt.Errorf("there is no part %q", name)
		}
		chosen = append(chosen, p)
	}
	if o.Manager, err = newManager(cfg, chosen); err != nil {
		return err
	}
	o.client = o.GetClient()
	for _, p := range chosen {
		if p.add == nil {
			continue
		}
		if err := p.add(o); err != nil {
			return err
		}
	}
	if err := o.stats.Serve(ctx, *dir); err != nil {
		return err
	}
	return o.Start(ctx)
}

func newManager(cfg *rest.Config, chosen []part) (ctrl.Manager, error) {
	if err := errors.Join(samplev1.AddToScheme(scheme.Scheme), fleetv1alpha1.AddToScheme(scheme.Scheme)); err != nil {
		return nil, err
	}
	options := ctrl.Options{
		LeaderElection: true, LeaderElectionID: *id, LeaderElectionNamespace: os.Getenv("SYSTEM_NAMESPACE"),
		Controller: config.Controller{MaxConcurrentReconciles: *threads, UsePriorityQueue: new(!*plainQueue)},
		Metrics:    server.Options{BindAddress: "0"},
	}
	if port := os.Getenv("METRICS_PROMETHEUS_PORT"); port != "" {
		options.Metrics.BindAddress = "127.0.0.1:" + port
	}
	if *probePort != 0 {
		options.HealthProbeBindAddress = fmt.Sprint("127.0.0.1:", *probePort)
	}
	if !*defaultTiming {
		options.LeaseDuration = new(4 * time.Second)
		options.RenewDeadline = new(3 * time.Second)
		options.RetryPeriod = new(500 * time.Millisecond)
	}
	opts := []ctrlshard.Option{ctrlshard.WithDrainLimit(*drainLimit)}
	if *byOwner {
		opts = append(opts, ctrlshard.ByOwner(&samplev1.Widget{}, &corev1.ConfigMap{}, &fleetv1alpha1.Chassis{}))
	}
	if *memoryLimit > 0 {
		opts = append(opts, ctrlshard.WithMemoryLimit(*memoryLimit))
	}
	for _, p := range chosen {
		if p.configure != nil {
			opts = append(opts, p.configure(&options)...)
		}
	}
	if *stock {
		return ctrl.NewManager(cfg, options)
	}
	return ctrlshard.NewManager(cfg, options, opts...)
}

// record journals a reconcile, or another run that is to be alone.
func (o *operator) record(ctx context.Context, key string) (end func()) {
	o.journal.Record(journal.Start, key)
	return func() {
		if ctx.Err() != nil {
			o.journal.Record(journal.Cancelled, key)
		} else {
			o.journal.Record(journal.End, key)
		}
	}
}

// recorder returns a reconciler that only journals its keys, after a prefix.
func (o *operator) recorder(prefix string, every time.Duration) reconcile.Func {
	return func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		defer o.record(ctx, prefix+strings.TrimPrefix(req.String(), "/"))()
		time.Sleep(every)
		return ctrl.Result{RequeueAfter: every}, nil
	}
}
