// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
)

// loop runs the steps. It is all that the parts of a Coordinator have in common.
type loop struct {
	Config
	step func()

	mu sync.Mutex
	// next is the earliest time that this step has asked for. timer is set for armed.
	next, armed time.Time
	timer       clock.Timer
	// ready is set once the replica has joined. Until then a refusal is fatal.
	ready   bool
	stopped bool
	err     error
	// lastWarning is when a failed request was last logged, and failure its reason.
	lastWarning time.Time
	failure     string
	// warned is set from such a line until the next renewal.
	warned bool
}

// do runs event and then a step, unless the loop has stopped.
func (l *loop) do(event func()) {
	l.doIf(func() bool { event(); return true })
}

// doIf is do for an event that may call for no step.
func (l *loop) doIf(event func() (step bool)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped || !event() {
		return
	}
	l.next = time.Time{}
	l.step()
	if l.timer != nil && (l.stopped || !l.next.Equal(l.armed)) {
		l.timer.Stop()
		l.timer = nil
	}
	if l.timer == nil && !l.stopped && !l.next.IsZero() {
		l.armed = l.next
		l.timer = l.Clock.AfterFunc(l.next.Sub(l.Clock.Now()), func() { l.do(func() {}) })
	}
}

// reached reports whether t has come, and otherwise asks for a step at t.
func (l *loop) reached(t time.Time) bool {
	if !l.Clock.Now().Before(t) {
		return true
	}
	if l.next.IsZero() || t.Before(l.next) {
		l.next = t
	}
	return false
}

// stop makes the current step the last. err is for a fault that no retry will mend.
func (l *loop) stop(err error) {
	l.stopped, l.err = true, err
}

// failed takes the error of a request, and logs it unless that would repeat the last line.
func (l *loop) failed(what string, err error) {
	err = fmt.Errorf("%s: %w", what, withRemedy(l.Namespace, err))
	// A later refusal may come from an API server that has not yet loaded its roles.
	if apierrors.IsForbidden(err) && !l.ready {
		l.stop(err)
		return
	}
	now, reason := l.Clock.Now(), "failed: "+string(apierrors.ReasonForError(err))
	if reason != l.failure || now.Sub(l.lastWarning) > time.Minute {
		l.failure, l.lastWarning, l.warned = reason, now, true
		l.Log.Warn("A request for Leases failed; retrying", "error", err)
	}
}

// recovered follows a logged failure with the good news.
func (l *loop) recovered() {
	if l.warned {
		l.warned = false
		l.Log.Info("Requests for Leases succeed again")
	}
}
