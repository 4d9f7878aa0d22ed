// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"errors"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// ErrDrainLimit is why a drain cancels reconciles.
var ErrDrainLimit = errors.New("knshard: the key is moving to another replica, and the drain limit has passed")

// phase is how far a move of this replica's own rows has come. Its keys are admitted in the first two.
type phase int

const (
	// proposed waits for the takers to report the rows warm. From then on they hear of every deletion.
	proposed phase = iota
	// flushing waits for this replica to act on the deletions before that.
	flushing
	// draining waits for the running reconciles, and cancelling for those that outlasted the drain limit.
	draining
	cancelling
	// drained waits for its turn to write the table.
	drained
	// written waits for a view without the rows. Their taker may be admitting them.
	written
)

// move is rows of this replica that are on their way out.
type move struct {
	reason reason
	ranges hashrange.Set
	// to is the taker, if the reason calls for a certain one.
	to       types.UID
	proposal proposal

	// The phase began at since. Admission stopped at closed.
	phase         phase
	since, closed time.Time
	flush         Flush
	flushed       bool
	// writtenOver is the version of the table that the last write meant to replace.
	writtenOver string
}

// isClosed and isDrained are false of no move.
func (mv *move) isClosed() bool  { return mv != nil && mv.phase >= draining }
func (mv *move) isDrained() bool { return mv != nil && mv.phase >= drained }

// enter ends the step's work on the move, so that the next phase begins with its assignment in effect.
func (m *Machine) enter(p phase) {
	if p == draining {
		m.move.closed = m.now
	}
	m.move.phase = p
	m.move.since = m.now
	m.again = true
}

func (m *Machine) begin(r reason, ranges hashrange.Set, to types.UID) {
	m.move = &move{reason: r, ranges: ranges, to: to}
	m.enter(proposed)
}

// give takes the move one phase on, if it can.
func (m *Machine) give() {
	m.chooseMove()
	if m.move == nil || !m.reviseMove() {
		return
	}
	switch mv := m.move; mv.phase {
	case proposed, flushing:
		m.warmUp()
	case draining, cancelling:
		m.drain()
	case drained, written:
		m.handOver()
	}
}

// reviseMove keeps the move in step with the view. It is false if that has ended the move, or set it back.
func (m *Machine) reviseMove() bool {
	mv := m.move
	mv.ranges = m.stillToMove()
	if mv.ranges.Empty() {
		m.move = nil
		m.again = true
		return false
	}
	// An offer stands while a write for it is under way, so that its taker stays for the rows.
	if !mv.reason.hasTakers() || !m.mayPropose() || mv.phase == written && !m.mayWriteTable() {
		return true
	}
	ranges := mv.ranges.Intersect(m.rows())
	m.awaitClaims(mv.proposal, ranges)
	takers := m.takersOf(mv)
	mv.proposal = mv.proposal.within(ranges, among(takers))
	// A new taker calls for a new flush, and so for the rows to be admitted again, which must wait for the doubt to end.
	if m.inDoubt() && (mv.reason != leaving || !m.mustClose()) {
		return true
	}
	if why := m.obstacle(); why != "" {
		m.withdraw(why)
		return false
	}
	rest := ranges.Minus(mv.proposal.ranges())
	switch {
	case rest.Empty():
	case len(takers) > 0:
		mv.proposal = append(mv.proposal, m.propose(rest, m.pointsOf(rest), takers, string(mv.reason))...)
		if mv.phase != proposed && !m.mustClose() {
			m.enter(proposed)
			return false
		}
	case mv.reason != leaving:
		m.withdraw("its taker is gone, or cannot read it")
		return false
	}
	return true
}

// inDoubt reports whether a write of the table may yet arrive. Only a newer table rules that out.
func (m *Machine) inDoubt() bool {
	return m.move.writtenOver == m.view.tableLease.ResourceVersion
}

func (m *Machine) withdraw(why string) {
	m.cfg.Log.Info("Withdrawing an offer", "ranges", m.move.ranges.String(), "because", why)
	m.move = nil
	m.again = true
}

// phaseEnds is when the move stops waiting for a flush or for reconciles.
func (m *Machine) phaseEnds() time.Time {
	switch mv, t := m.move, m.cfg.Timing; {
	case mv.phase == flushing:
		return mv.since.Add(t.LeaseDuration)
	case mv.phase == draining && mv.reason == leaving:
		return m.left.Add(t.DrainLimit)
	case mv.phase == draining:
		return mv.since.Add(t.DrainLimit)
	case mv.phase == cancelling:
		return mv.since.Add(cancelGrace)
	case mv.phase >= drained:
		return mv.since.Add(exitPatience)
	}
	return time.Time{}
}

func (m *Machine) warmUp() {
	mv := m.move
	// No key waits for a read of rows that are not at work here, and none of their deletions is known.
	var atWork hashrange.Set
	if len(m.holding.progress.Stale) == 0 {
		atWork = m.holding.assignment.Admit.Intersect(mv.ranges)
	}
	toRead := atWork
	if mv.reason == stalled {
		toRead = mv.ranges
	}
	switch warm := m.mayPropose() && m.answered(toRead) && !m.awaitsRows(); {
	case m.mustClose():
		m.close("its time to leave is running out")
	case !warm && mv.phase == flushing:
		m.enter(proposed)
	case !warm:
	case len(mv.proposal) == 0 || atWork.Empty() || mv.reason == stalled:
		m.close("nothing is to be waited for")
	case mv.phase == proposed:
		m.flushes++
		mv.flush = Flush{m.flushes, atWork}
		mv.flushed = false
		m.enter(flushing)
	case mv.flushed:
		m.close("their takers have read them")
	case m.reached(m.phaseEnds()):
		m.close("their deletions were not all reconciled in a lease duration")
	}
}

// answered reports whether each taker has claimed its part, and has read what is in toRead or has no room for it.
func (m *Machine) answered(toRead hashrange.Set) bool {
	return !slices.ContainsFunc(m.move.proposal, func(p part) bool {
		r := m.view.bucket(p.to).report
		unread := p.ranges.Intersect(toRead).Minus(table.Ranges(r.Warm)).Minus(table.Ranges(r.Memory.Parked))
		return !unread.Empty() || !table.Ranges(r.Claims).Covers(p.ranges)
	})
}

func (m *Machine) close(why string) {
	m.cfg.Log.Info("Draining rows", "ranges", m.move.ranges.Intersect(m.rows()).String(), "because", why)
	m.enter(draining)
}

func (m *Machine) drain() {
	mv := m.move
	switch busy := m.replica.Busy(mv.ranges); {
	case len(busy) == 0:
	case !m.reached(m.phaseEnds()):
		return
	case mv.phase == draining:
		m.cfg.Log.Warn("The drain limit has passed; cancelling reconciles", "keys", busy, "limit", m.cfg.Timing.DrainLimit)
		m.out.Cancel = mv.ranges
		m.enter(cancelling)
		return
	default:
		m.cfg.Log.Error("Reconciles ignore their cancelled context; handing over regardless", "keys", busy)
	}
	m.cfg.Recorder.Drained(m.now.Sub(mv.closed))
	m.enter(drained)
}

// handOver ends a move that has drained.
func (m *Machine) handOver() {
	mv, v := m.move, m.view
	switch {
	case mv.reason == outgrown:
		m.park(mv.ranges)
		m.move = nil
		m.again = true
	case !m.informed() || m.identity.phase == unborn:
	case mv.reason == leaving && (m.rows().Empty() || m.identity.phase == releasing):
		m.release()
	case !m.mayPropose() || !m.mayWriteTable():
	case mv.reason == dividing:
		m.divide()
	case len(mv.proposal) == 0 && mv.reason == leaving && (!m.inDoubt() || m.mustClose()):
		// Its rows stay as they are, for whoever comes next.
		m.release()
	case len(mv.proposal) == 0:
		m.writeTable(v.table, nil) // That ends the doubt.
	case m.answered(nil) || m.mustClose() && m.reached(m.left.Add(2*minAnswerTime)):
		next, ranges := v.table, mv.proposal.ranges()
		for _, part := range mv.proposal {
			next = next.AssignAll(part.ranges, part.to)
		}
		m.writeMove(next, func(*coordinationv1.Lease) {
			m.cfg.Log.Info("Gave rows away", "ranges", ranges.String(), "to", v.holders(next, ranges), "reason", mv.reason, "epoch", v.table.Epoch+1)
		})
	}
}

// writeMove writes a table after which other replicas may admit keys of the move.
func (m *Machine) writeMove(next table.Table, succeeded func(*coordinationv1.Lease)) {
	m.writeTable(next, succeeded)
	m.move.writtenOver = m.view.tableLease.ResourceVersion
	if m.move.phase != written {
		m.enter(written)
	}
}
