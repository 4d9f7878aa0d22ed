// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// server is how the API server has been answering.
type server struct {
	// lists and writes follow the slowest of the recent ones.
	lists, writes time.Duration
	// full is set from when a quota has refused a Lease until the next renewal.
	full bool
	// logged is when a failure was last logged, and reason its kind. failing is set from then until a renewal.
	logged  time.Time
	reason  metav1.StatusReason
	failing bool
}

func (s *server) measure(r Reply, now time.Time) {
	if r.Err != nil && !raced(r.Err) {
		return
	}
	latency := &s.writes
	if r.Request.Verb == List {
		latency = &s.lists
	}
	*latency = max(now.Sub(r.Request.began), *latency*3/4)
}

// patience is how long a request may take before it is made again. The first is
// not cancelled, so on a server that is merely slow it still counts.
func (m *Machine) patience() time.Duration {
	validity := m.cfg.Timing.validity()
	return min(max(validity/5, max(m.server.lists, m.server.writes)*3/2), validity/3)
}

// latency is that of a list and a write together, without the noise that would make each report a new one.
func (s *server) latency() time.Duration {
	return (s.lists + s.writes).Truncate(claimDelay / 5)
}

// send adds a request to the Output.
func (m *Machine) send(r Request, replied func(Reply)) {
	r.began = m.now
	r.replied = replied
	m.out.Requests = append(m.out.Requests, r)
}

// failed takes the error of a request, and logs it unless that would repeat the last line.
func (m *Machine) failed(r Reply) {
	s, err := &m.server, fmt.Errorf("%s: %w", r.Request.what, WithRemedy(m.cfg.Namespace, r.Err))
	switch {
	case overQuota(err):
		s.full = true
		// The server is in reach, so a bucket that stays silent can be fenced to make room.
		m.noteContact()
	case apierrors.IsForbidden(err) && !m.ready:
		// A later refusal may come from an API server that has not yet loaded its roles.
		m.stop(err)
		return
	}
	if reason := apierrors.ReasonForError(err); reason != s.reason || m.reached(s.logged.Add(time.Minute)) {
		s.reason = reason
		s.logged = m.now
		s.failing = true
		m.cfg.Log.Warn("A request for Leases failed; retrying", "error", err)
	}
}

// raced reports whether a write failed because another one came first.
func raced(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	noNamespace := ok && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces"
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && !noNamespace
}

// overQuota goes by the text, since nothing else tells a ResourceQuota's refusal from a role's.
func overQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), " quota: ")
}

// WithRemedy says what to do about a refused request for Leases.
func WithRemedy(namespace string, err error) error {
	switch {
	case overQuota(err):
		return fmt.Errorf("%w; raise that quota in namespace %q: it must allow a Lease for each replica and one more, beside those of stock's election", err, namespace)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; grant this ServiceAccount get, list, watch, create, update and delete on leases.coordination.k8s.io in namespace %q", err, namespace)
	}
	return err
}
