// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package ctrlshard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/knshard/knshard/internal/replica"
	"github.com/knshard/knshard/internal/replica/engine"
)

// leader runs what needs leader election, during the replica's term. Nothing of
// that can be started twice, so as under stock a term ends only with the process.
type leader struct {
	replica *replica.Replica
	// campaign must be called before anything relies on being alone. A program that never calls it has no lead to lose.
	campaign func()
	elected  chan struct{}
	// over is done when the runnables are to stop.
	over context.Context
	stop context.CancelFunc

	mu      sync.Mutex
	running sync.WaitGroup
	// waiters are the functions that have asked for Elected before it was closed.
	waiters []string
}

// newLeader stops the runnables at signal, and calls abort if the process is to exit at once.
func newLeader(signal context.Context, r *replica.Replica, abort func(error)) *leader {
	l := &leader{replica: r, elected: make(chan struct{})}
	l.over, l.stop = context.WithCancel(context.Background())
	l.campaign = sync.OnceFunc(func() {
		term := r.Engine.Campaign()
		go func() {
			if err := l.serve(signal, term); err != nil {
				abort(fmt.Errorf("leader election lost: %w", err))
			}
		}()
	})
	return l
}

var errRecalled = errors.New("the leader's row is to go to another replica")

// serve ends the term only if all runnables have returned. After an error it is the process's exit that keeps two leaders apart.
func (l *leader) serve(signal context.Context, term *engine.Term) error {
	select {
	case <-term.Begun.Done():
	case <-signal.Done():
		term.End()
		return nil
	}
	l.replica.Log.Info("This replica is the leader")
	close(l.elected)

	select {
	case <-signal.Done():
	case <-term.Recalled.Done():
	case <-term.Lost.Done():
	}
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	if signal.Err() == nil {
		return cmp.Or(context.Cause(term.Lost), errRecalled)
	}

	returned := make(chan struct{})
	go func() {
		l.running.Wait()
		close(returned)
	}()
	select {
	case <-returned:
		term.End()
		return nil
	case <-term.Lost.Done():
		return fmt.Errorf("a runnable has not stopped in time: %w", context.Cause(term.Lost))
	}
}

// runnable returns one that runs r if this replica comes to lead.
func (l *leader) runnable(r manager.Runnable) manager.RunnableFunc {
	l.campaign()
	return func(ctx context.Context) (err error) {
		select {
		case <-l.elected:
		case <-ctx.Done():
			return nil
		}
		if !l.enter() {
			return nil
		}
		defer l.running.Done()
		// The context outlives Start, which may leave its work to goroutines.
		ctx, cancel := context.WithCancel(ctx)
		context.AfterFunc(l.over, cancel)
		l.replica.Readers.Lead(ctx, func(ctx context.Context) { err = r.Start(ctx) })
		if l.over.Err() == nil {
			return err
		}
		if err != nil && !errors.Is(err, context.Canceled) {
			l.replica.Log.Error("A runnable has failed as it stopped", "error", err)
		}
		return nil
	}
}

func (l *leader) enter() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.over.Err() != nil {
		return false
	}
	l.running.Add(1)
	return true
}

func (l *leader) isElected() bool {
	select {
	case <-l.elected:
		return true
	default:
		return false
	}
}

// await is the manager's Elected.
func (l *leader) await() <-chan struct{} {
	// Under stock, a reconcile of a controller that needs election never finds that it has not been.
	if l.replica.Readers.Current().Reconciles() {
		closed := make(chan struct{})
		close(closed)
		return closed
	}
	l.campaign()
	if l.isElected() {
		return l.elected
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if name := callers()[2]; !slices.Contains(l.waiters, name) {
		l.waiters = append(l.waiters, name)
	}
	return l.elected
}

// wasAwaited reports whether the caller seems to run only because this replica has been elected.
func (l *leader) wasAwaited() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.isElected() && slices.ContainsFunc(callers(), func(name string) bool { return slices.Contains(l.waiters, name) })
}

// callers names the functions on the stack, from the one that calls it.
func callers() (names []string) {
	var counters [64]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(2, counters[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		names = append(names, frame.Function)
	}
	return names
}
