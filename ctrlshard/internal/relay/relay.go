// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package relay takes a request to the replica that has its key, where that one cannot
// learn of it by watching: it may have come from a channel that only the leader writes to.
//
// All replicas write to one Lease and watch it. Each version has a number and a few requests.
// A watch delivers every version, and a replica that finds a number missing says so to its controllers.
// The Lease is no part of the protocol, and nothing that is safe depends on it.
package relay

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/wake"
	"github.com/knshard/knshard/internal/pure/table"
)

const (
	annotation = "knshard.github.io/requests"
	// maxBatch leaves room for escapes within the 256 KiB that annotations may have.
	maxBatch = 32 << 10
	// pause lets requests gather between one replica's writes.
	pause = 250 * time.Millisecond
	// patience is how long a write may take.
	patience = 30 * time.Second
)

// Receiver is a controller. Its methods are called one at a time.
type Receiver interface {
	// Receive is given every request that any replica has sent, this one included.
	Receive(request string)
	// Missed says that some were lost.
	Missed()
}

type message struct {
	controller, request string
}

type batch struct {
	Number uint64 `json:"number"`
	// Requests are by their controller's name.
	Requests map[string][]string `json:"requests"`
}

// Relay is one replica's end.
type Relay struct {
	leases   coordinationclient.LeaseInterface
	name     string
	log      *slog.Logger
	warnings rate.Sometimes
	due      wake.Signal
	// heard is the number of the last batch. It belongs to the informer's handler.
	heard uint64

	mu        sync.Mutex
	outbox    sets.Set[message]
	receivers map[string][]Receiver
}

// New makes no request.
func New(leases coordinationclient.LeaseInterface, component table.Component, log *slog.Logger) *Relay {
	return &Relay{
		leases: leases, name: string(component) + ".relay", log: log, warnings: rate.Sometimes{Interval: time.Minute},
		due: wake.New(), outbox: sets.New[message](), receivers: map[string][]Receiver{},
	}
}

// Register has a controller told of the requests that are sent under its name.
func (r *Relay) Register(controller string, receiver Receiver) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.receivers[controller] = append(r.receivers[controller], receiver)
}

// Send does not block.
func (r *Relay) Send(controller, request string) {
	if len(controller)+len(request) > maxBatch {
		r.log.Error("Dropping a request that is too large to send to the replica of its key", "controller", controller, "bytes", len(request))
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outbox.Insert(message{controller, request})
	r.due.Raise()
}

// Start works until ctx is done. The channel is closed once no later request can go unnoticed.
func (r *Relay) Start(ctx context.Context) <-chan struct{} {
	named := fields.OneTermEqualSelector(metav1.ObjectNameField, r.name).String()
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &coordinationv1.Lease{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
				opts.FieldSelector = named
				return r.leases.List(ctx, opts)
			},
			WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
				opts.FieldSelector = named
				return r.leases.Watch(ctx, opts)
			},
		},
		Handler: cache.ResourceEventHandlerDetailedFuncs{
			AddFunc:    func(obj any, initial bool) { r.hear(decode(obj.(*coordinationv1.Lease)), initial) },
			UpdateFunc: func(_, obj any) { r.hear(decode(obj.(*coordinationv1.Lease)), false) },
			DeleteFunc: func(any) { r.heard = 0 },
		},
	})
	go informer.RunWithContext(ctx)
	go r.send(ctx)
	listening := make(chan struct{})
	go func() {
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			close(listening)
		}
	}()
	return listening
}

// decode takes a Lease that cannot be read for an empty one.
func decode(l *coordinationv1.Lease) (b batch) {
	if json.Unmarshal([]byte(l.Annotations[annotation]), &b) != nil {
		return batch{}
	}
	return b
}

func (r *Relay) hear(b batch, initial bool) {
	last := r.heard
	r.heard = b.Number
	if initial || b.Number == last {
		return
	}
	r.mu.Lock()
	receivers := maps.Clone(r.receivers)
	r.mu.Unlock()
	for controller, some := range receivers {
		for _, receiver := range some {
			if b.Number != last+1 {
				receiver.Missed()
			}
			for _, request := range b.Requests[controller] {
				receiver.Receive(request)
			}
		}
	}
}

func (r *Relay) send(ctx context.Context) {
	for {
		select {
		case <-r.due:
		case <-ctx.Done():
			return
		}
		requests := r.take()
		if len(requests) == 0 {
			continue
		}
		backoff := wait.Backoff{Duration: pause, Factor: 1.5, Jitter: 1, Cap: 5 * time.Second, Steps: math.MaxInt32}
		_ = backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
			err := r.write(ctx, requests)
			if err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && ctx.Err() == nil {
				r.warnings.Do(func() {
					r.log.Warn("Cannot send requests to the replicas of their keys; retrying", "lease", r.name, "error", err)
				})
			}
			return err == nil, nil
		})
		time.Sleep(pause)
	}
}

// take removes a batch from the outbox.
func (r *Relay) take() map[string][]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	requests, size := map[string][]string{}, 0
	for m := range r.outbox {
		size += len(m.controller) + len(m.request)
		if size > maxBatch {
			r.due.Raise()
			break
		}
		requests[m.controller] = append(requests[m.controller], m.request)
		r.outbox.Delete(m)
	}
	return requests
}

func (r *Relay) write(ctx context.Context, requests map[string][]string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	lease, err := r.leases.Get(ctx, r.name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: r.name}}
	} else if err != nil {
		return err
	}
	text, err := json.Marshal(batch{decode(lease).Number + 1, requests})
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotation, string(text))
	if missing {
		_, err = r.leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		_, err = r.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}
