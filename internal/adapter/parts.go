// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"
	"log/slog"
	"os"
	"strings"

	"k8s.io/client-go/rest"
	"knative.dev/pkg/system"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/replica"
)

// Parts are what injection has made for one context in which sharding is on.
type Parts struct {
	Replica  *replica.Replica
	Coverage *Coverage
	Wrapping *Wrapping
	Logger   *Logger
}

const unwrappedRemedy = "wrap every controller in bucket.Controllers, and add event handlers only in their constructors"

var words = replica.Words{
	ShareLists:    "sharding.WithShareLists",
	Strict:        "sharding.WithStrictReads",
	OwnerKey:      "bucket.ByOwner",
	FixedRanges:   "sharding.WithShardSelector",
	NoMemoryLimit: "bucket.WithoutMemoryLimit",
	Gated:         "Controllers under bucket.Controllers",
	GateAll:       unwrappedRemedy,
	NamePrimary:   "wrap its constructor in bucket.For(&v1.YourType{}, ctor), inside bucket.Controllers",
	ShardType:     "import the sharded factory of its clientset",
}

// newParts is for a context that has a Mode. cfg is nil among fake clients.
func newParts(ctx context.Context, cfg *rest.Config) *Parts {
	mode := GetMode(ctx)
	settings := getSettings(ctx)
	settings.Mode = mode.Mode
	// Fixed mode can run without a system namespace, if it has no election either. sharedmain insists on one.
	settings.Namespace = os.Getenv(system.NamespaceEnvKey)
	logger := &Logger{}
	logger.Use(ctx)
	r, err := replica.New(ctx, cfg, settings, replica.Frontend{Words: words, Log: slog.New(handler{logger: logger}), Metrics: exporter{}, Fatal: logger.Must, ReadsOwnKey: readsOwnKey})
	logger.Must(err)
	p := &Parts{Replica: r, Coverage: newCoverage(mode), Wrapping: &Wrapping{replica: r}, Logger: logger}
	mode.parts.Store(p)
	return p
}

// readsOwnKey knows only generated reconcilers.
func readsOwnKey() bool {
	return strings.HasSuffix(readers.Caller().Function, ".(*reconcilerImpl).Reconcile")
}

type partsKey struct{}

// WithParts makes p the Parts of ctx.
func WithParts(ctx context.Context, p *Parts) context.Context {
	return context.WithValue(ctx, partsKey{}, p)
}

// GetParts returns the Parts, or nil if sharding is off.
func GetParts(ctx context.Context) *Parts {
	p, _ := ctx.Value(partsKey{}).(*Parts)
	return p
}
