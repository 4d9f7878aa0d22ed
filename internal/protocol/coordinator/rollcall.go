// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import "time"

// rollCall finds out who is alive now, before rows are given to anyone. A recent
// renewal does not show that: with default timings it may be ten seconds old.
//
// Every report carries one shared counter. A caller raises it, and every replica
// that sees a higher number than its own renews at once with that number.
type rollCall struct {
	*loop
	reader *reader
	peers  *peers

	// heard is the highest number seen or made. It goes into the report.
	heard uint64
	// number is that of this replica's open call, or 0. It began at made, and
	// was in the Lease by announced.
	number          uint64
	made, announced time.Time
}

// minAnswerTime is how long a call waits for a silent peer on a fast server.
const minAnswerTime = 1500 * time.Millisecond

// answerTime allows for a watch event, a renewal, and its event.
func (c *rollCall) answerTime() time.Duration {
	return minAnswerTime + min(3*c.reader.latency, c.Timing.period())
}

// punctual reports whether b has missed no renewal.
func (c *rollCall) punctual(b *bucket) bool {
	return b.held() && c.peers.silence(b) < c.Timing.period()+c.answerTime()
}

// begin opens a new call. The next renewal announces it.
func (c *rollCall) begin() {
	c.heard++
	c.number, c.made, c.announced = c.heard, c.Clock.Now(), time.Time{}
}

// end closes the call, once its answers have been acted on.
func (c *rollCall) end() {
	c.number, c.announced = 0, time.Time{}
}

// take calls the roll of the buckets that pass filter. Until that is done it
// returns nil, and is to be called again in a later step. Then it returns a
// filter for those that are present.
func (c *rollCall) take(id *identity, filter func(*bucket) bool) (present func(*bucket) bool) {
	// Answers go out of date, for instance during a long drain.
	if c.Clock.Now().Sub(c.made) > 3*c.answerTime() {
		c.end()
	}
	// The first release does not answer, so its last renewal is all there is to go by.
	mute := func(b *bucket) bool { return b.report.RollCall == 0 }
	present = func(b *bucket) bool {
		switch {
		case !filter(b):
			return false
		case b.UID == id.uid():
			return true
		case mute(b):
			return c.punctual(b)
		}
		latest := c.peers.of(b).report
		return c.number != 0 && latest != nil && latest.RollCall >= c.number && !latest.Leaving
	}

	var anyPresent, anyMissing, anyExpected bool
	for _, b := range c.reader.view.buckets {
		if present(b) {
			anyPresent = true
		} else if filter(b) && !mute(b) {
			anyMissing, anyExpected = true, anyExpected || c.punctual(b)
		}
	}
	// One that has missed a renewal is waited for only if there is nobody else.
	if !anyMissing || anyPresent && !anyExpected {
		return present
	}
	if c.number == 0 {
		c.begin()
	}
	if c.announced.IsZero() && id.published != nil && id.published.RollCall >= c.number {
		c.announced = c.Clock.Now()
	}
	if c.announced.IsZero() || !c.reached(c.announced.Add(c.answerTime())) {
		return nil
	}
	return present
}
