// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package exclusion

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/wake"
)

const (
	// patience is how long, in all, reads wait for the first list of Namespaces.
	patience = 5 * time.Second
	// retryPeriod is the wait after the watch has failed, before jitter.
	retryPeriod = 30 * time.Second
	// forbiddenPeriod is the wait for a right that was never needed, and may never be given.
	forbiddenPeriod = 10 * time.Minute
)

// Watcher keeps Names equal to the cluster's Namespaces, where the role allows.
// It sends no request until an informer has use for the names.
type Watcher struct {
	names  *Names
	client metadata.ResourceInterface
	wanted wake.Signal
	// tried is closed when there is no more cause to wait for the first list.
	tried    chan struct{}
	setTried func()
}

// NewWatcher returns a Watcher that reads Namespaces through client once it runs.
func NewWatcher(names *Names, client metadata.ResourceInterface) *Watcher {
	w := &Watcher{names: names, client: client, wanted: wake.New(), tried: make(chan struct{})}
	w.setTried = sync.OnceFunc(func() { close(w.tried) })
	return w
}

// Want starts the watch. The channel is closed when the first list has come,
// has failed or is late.
func (w *Watcher) Want() <-chan struct{} {
	w.wanted.Raise()
	return w.tried
}

// Run watches from the first Want until ctx is done.
func (w *Watcher) Run(ctx context.Context, log *slog.Logger) {
	select {
	case <-w.wanted:
	case <-ctx.Done():
		return
	}
	defer time.AfterFunc(patience, w.setTried).Stop()
	reflector := cache.NewReflectorWithOptions(unstreamed{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			return w.client.List(ctx, opts)
		},
		WatchFuncWithContext: w.client.Watch,
	}}, &metav1.PartialObjectMetadata{}, store{w}, cache.ReflectorOptions{Name: "knshard", TypeDescription: "namespaces"})

	var said sync.Once
	// The Reflector's own loop would ask, and log an error, every minute for ever.
	for ctx.Err() == nil {
		err, pause := reflector.ListAndWatchWithContext(ctx), retryPeriod
		if apierrors.IsForbidden(err) {
			pause = forbiddenPeriod
			said.Do(func() {
				log.Info("Learning namespaces from objects as they arrive. The right to list and watch Namespaces would make starts and moves cheaper")
			})
		}
		w.setTried()
		w.names.unlist()
		select {
		case <-time.After(wait.Jitter(pause, 1)):
		case <-ctx.Done():
		}
	}
}

// unstreamed has a Reflector begin with a list. A stream of such small objects costs the server ten times as much.
type unstreamed struct {
	*cache.ListWatch
}

func (unstreamed) IsWatchListSemanticsUnSupported() bool {
	return true
}

// store is a cache.ReflectorStore that keeps only names.
type store struct {
	*Watcher
}

func (s store) Add(obj any) error {
	s.names.note(obj.(metav1.Object).GetName(), true)
	return nil
}

func (s store) Update(obj any) error {
	return s.Add(obj)
}

func (s store) Delete(obj any) error {
	s.names.deleted(obj.(metav1.Object).GetName())
	return nil
}

func (s store) Replace(objs []any, _ string) error {
	listed := make([]string, len(objs))
	for i, obj := range objs {
		listed[i] = obj.(metav1.Object).GetName()
	}
	s.names.replace(listed)
	s.setTried()
	return nil
}

func (store) Resync() error {
	return nil
}
