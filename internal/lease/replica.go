// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package lease

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/hashrange"
)

// Replica is the lease loop of one process. Leave, Observe and Status may be
// called from any goroutine; everything else belongs to Run.
type Replica struct {
	Config

	sightings sightings
	leaving   atomic.Bool
	status    atomic.Pointer[Status]

	identity identity
	holding  holding
	give     *give
	guards   guards
	members  membership
	absences absences

	// nextTurn is the earliest time that any step of this turn asked for.
	nextTurn time.Time
	// unreachable is set from a failed renewal or list until the next list.
	unreachable bool
	listed      time.Time
	lastError   string
	exitBy      time.Time
	done        bool
}

// Status is a replica's state at its last turn.
type Status struct {
	// Joined is set once the replica has had a bucket Lease that others can give rows to.
	Joined bool
	// Rows are those that the table gives to it.
	Rows int
	// Unowned counts the table's rows that no live replica has.
	Unowned int
}

// New returns a Replica that is ready to Run.
func New(cfg Config) *Replica {
	r := &Replica{Config: cfg}
	r.status.Store(&Status{})
	return r
}

// Status returns the replica's state at its last turn.
func (r *Replica) Status() Status {
	return *r.status.Load()
}

// Leave makes Run drain, hand its rows over and return.
func (r *Replica) Leave() {
	r.leaving.Store(true)
	r.Gate.Close(hashrange.All())
	r.Wake.Raise()
}

// fatal marks an error that no retry will mend.
type fatal struct {
	error
}

var errStopped = errors.New("knshard: the replica has stopped")

// Run takes turns until the replica has left or ctx is done. It returns an
// error only for a fault in the set-up, which the error says how to mend.
func (r *Replica) Run(ctx context.Context) error {
	defer r.Gate.Cancel(hashrange.All(), errStopped)
	for ctx.Err() == nil {
		r.nextTurn = r.Clock.Now().Add(r.Timing.RetryPeriod)
		err := r.turn(ctx)
		if f, ok := errors.AsType[fatal](r.explain(err)); ok {
			return f.error
		}
		r.noteOutcome(err)
		if r.done {
			break
		}
		r.Clock.Sleep(ctx, r.nextTurn.Sub(r.Clock.Now()), r.Wake)
	}
	return nil
}

func (r *Replica) turn(ctx context.Context) error {
	// A sync or a drain may have ended, and neither needs to wait for the server.
	r.beginLeaving()
	r.admit()
	r.drain()

	if err := r.renew(ctx); err != nil {
		r.unreachable = true
		return err
	}
	v, err := r.list(ctx)
	if err != nil {
		r.unreachable = true
		return err
	}
	if member, err := r.checkIdentity(ctx, v); !member {
		return err
	}
	guardErr := r.keepGuards(ctx, v)
	r.follow(v)
	err = errors.Join(guardErr, r.act(ctx, v))
	if r.identity.lease != nil && !sameState(r.identity.published, r.report()) {
		r.again()
	}
	return err
}

// list reads the Leases consistently. Every decision rests on its result alone.
func (r *Replica) list(ctx context.Context) (*view, error) {
	began := r.Clock.Now()
	list, err := r.Store.List(ctx, metav1.ListOptions{LabelSelector: r.Component.Selector()})
	if err != nil {
		return nil, fmt.Errorf("listing Leases: %w", err)
	}
	if r.unreachable {
		// The others may have been cut off too. Otherwise the first replica
		// back from an outage would find them all expired.
		r.unreachable = false
		r.sightings.restart(r.Clock.Now())
		r.holding.pendingSince = r.Clock.Now()
		r.again()
	}
	r.listed = began
	return r.newView(list.Items, began)
}

// act makes the writes that v calls for. A write to the table outdates v, so
// it ends the turn.
func (r *Replica) act(ctx context.Context, v *view) error {
	r.noteMembers(v)
	if !v.hasTable() {
		if r.give != nil && r.give.final {
			return r.handOver(ctx, v)
		}
		return r.replaceTable(ctx, v)
	}
	r.planGive(v)
	for _, step := range []func(context.Context, *view) error{r.handOver, r.reclaim, r.cleanUp} {
		if err := step(ctx, v); err != nil || v.outdated {
			return err
		}
	}
	return nil
}

// reached reports whether t has come, and otherwise asks for a turn at t.
func (r *Replica) reached(t time.Time) bool {
	if !r.Clock.Now().Before(t) {
		return true
	}
	r.turnBy(t)
	return false
}

func (r *Replica) turnBy(t time.Time) {
	if t.Before(r.nextTurn) {
		r.nextTurn = t
	}
}

// again asks for the next turn at once.
func (r *Replica) again() {
	r.turnBy(r.Clock.Now())
}

// raced drops the error of a write that another replica's came before.
func (r *Replica) raced(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || isLeaseNotFound(err) {
		r.again()
		return nil
	}
	return err
}

// isLeaseNotFound is false if what is missing is the namespace.
func isLeaseNotFound(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && (status.ErrStatus.Details == nil || status.ErrStatus.Details.Kind != "namespaces")
}

// explain adds the remedy to a refusal. One at start is fatal; a later one may
// come from an API server that has not yet loaded its roles.
func (r *Replica) explain(err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	err = Forbidden(r.Namespace, err)
	if !r.Status().Joined {
		return fatal{err}
	}
	return err
}

// Forbidden returns err, a refusal of a request for Leases, with its remedy.
func Forbidden(namespace string, err error) error {
	return fmt.Errorf("%w; grant this ServiceAccount get, list, watch, create, update and delete on leases.coordination.k8s.io in namespace %q",
		err, namespace)
}

// noteOutcome logs the start and the end of a run of failed turns.
func (r *Replica) noteOutcome(err error) {
	if err == nil {
		if r.lastError != "" {
			r.Log.Info("Requests for Leases succeed again")
		}
		r.lastError = ""
		return
	}
	if reason := "failed: " + string(apierrors.ReasonForError(err)); reason != r.lastError {
		r.lastError = reason
		r.Log.Warnw("A request for Leases failed; retrying", zap.Error(r.explain(err)))
	}
	r.turnBy(r.Clock.Now().Add(errorPause))

	if g := r.give; g != nil && g.final && g.drained {
		if r.exitBy.IsZero() {
			r.exitBy = r.Clock.Now().Add(exitPatience)
		}
		if r.done = r.reached(r.exitBy); r.done {
			r.Log.Warn("Exiting without a handover; the others take this replica's rows when its Lease expires")
		}
	}
}
