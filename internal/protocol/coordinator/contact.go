// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import "time"

// contact is a clock that runs only while this replica's own renewals get
// through. Whatever counts against a peer is timed by it.
//
// In an outage nobody can renew, and it stands still, so the first replica back
// does not find all others expired. Amid scattered errors it loses a little, but
// never starts again, so no stream of them puts a takeover off for ever. It is
// never ahead of real time, so every wait is at least as long as safety needs.
type contact struct {
	*loop
	// elapsed is the reading at renewed, when a view last showed a new renewal.
	elapsed time.Duration
	renewed time.Time
}

// reach is how long the clock runs on after a renewal.
func (c *contact) reach() time.Duration {
	return c.Timing.period() * 3 / 2
}

func (c *contact) now() time.Duration {
	if c.renewed.IsZero() {
		return 0
	}
	return c.elapsed + min(c.Clock.Now().Sub(c.renewed), c.reach())
}

func (c *contact) noteRenewal() {
	c.elapsed, c.renewed = c.now(), c.Clock.Now()
}

// passed reports whether the clock has come to t, and otherwise asks for a step
// then. If that needs another renewal, the renewal brings the step.
func (c *contact) passed(t time.Duration) bool {
	if ahead := t - c.elapsed; !c.renewed.IsZero() && ahead <= c.reach() {
		return c.reached(c.renewed.Add(ahead))
	}
	return false
}
