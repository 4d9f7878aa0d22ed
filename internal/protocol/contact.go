// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import "time"

// contact is a clock that runs only while this replica's own renewals get
// through. Whatever counts against a peer is timed by it.
//
// In an outage nobody can renew, and it stands still, so the first replica back
// does not find all others expired. Amid scattered errors it loses a little, but
// never starts again, so no stream of them puts a takeover off for ever. It is
// never ahead of real time, so every wait is at least as long as safety needs.
type contact struct {
	// elapsed is the reading at renewed, when a view last showed a new renewal. It runs on for reach.
	elapsed, reach time.Duration
	renewed        time.Time
	// resumed is the reading at which it last stood still.
	resumed time.Duration
}

func (c *contact) at(now time.Time) time.Duration {
	return c.elapsed + min(now.Sub(c.renewed), c.reach)
}

func (c *contact) running(now time.Time) bool {
	return now.Sub(c.renewed) < c.reach
}

// when returns the time of a reading, or zero if that needs another renewal.
func (c *contact) when(reading time.Duration) time.Time {
	if reading > c.elapsed+c.reach {
		return time.Time{}
	}
	return c.renewed.Add(reading - c.elapsed)
}

func (m *Machine) noteContact() {
	c := &m.contact
	c.elapsed = c.at(m.now)
	if !c.running(m.now) {
		c.resumed = c.elapsed
	}
	c.renewed = m.now
	c.reach = m.cfg.Timing.period() * 3 / 2
}

// passed reports whether the contact clock has come to a reading.
func (m *Machine) passed(reading time.Duration) bool {
	return m.contact.at(m.now) >= reading
}
