// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Machine is the state of one replica. It is for one goroutine at a time.
type Machine struct {
	cfg     Config
	replica Replica

	// now and out are those of the current step. again asks for another at once.
	now   time.Time
	out   Output
	again bool

	// This is what it knows of the Leases. view is nil before the first list.
	view    *view
	lists   lists
	writes  map[string]write
	server  server
	contact contact
	peers   peers
	program program
	// firstTable is the UID of the first table that the process saw.
	firstTable types.UID

	// This is its own standing.
	identity identity
	restart  restart
	guards   guards
	// ready is set once it has first become a member. left is when it was told to leave.
	ready bool
	left  time.Time

	// This is what it holds.
	holding  holding
	room     room
	shortage shortage
	counting bool

	// These are the moves: to it, of its own rows, and of orphans.
	taking   taking
	move     *move
	flushes  int
	orphans  orphans
	arrivals arrivals
	leveller leveller
}

// New returns a Machine that has yet to join. It waits for a Tick.
func New(cfg Config, replica Replica) (*Machine, error) {
	if err := cfg.Timing.Validate(); err != nil {
		return nil, err
	}
	cfg.Timing.warnOfChanges(cfg.Log)
	cfg.Guards = slices.Sorted(slices.Values(cfg.Guards))
	return &Machine{
		cfg: cfg, replica: replica,
		writes:   map[string]write{},
		peers:    peers{seen: map[types.UID]*observation{}, crashes: map[string]crashes{}},
		program:  newProgram(&cfg),
		identity: identity{name: cfg.Component.BucketName(cfg.NewSuffix())},
		guards:   newGuards(&cfg),
	}, nil
}

// Step takes in what has happened by now, and returns what to do. It must not be called once an Output is Done.
func (m *Machine) Step(now time.Time, in Input) Output {
	m.now = now
	m.out = Output{}
	m.again = false

	m.followProgress()
	m.takeIn(in)
	if !m.out.Done {
		m.act()
	}
	if m.out.Done {
		m.out.Assignment = Assignment{Cause: errStopped}
		return m.out
	}
	m.assign()
	// A report must show the progress with the assignment that is in effect.
	if !m.again {
		m.renew()
	}
	m.list()

	m.out.Assignment = m.holding.assignment
	m.out.Selector = m.selector()
	m.out.Wake = m.wake()
	if m.move != nil && m.move.phase == flushing {
		m.out.Flush = m.move.flush
	}
	return m.out
}

func (m *Machine) takeIn(in Input) {
	switch in := in.(type) {
	case Leave:
		m.leave()
	case Stop:
		m.stop(nil)
	case Reply:
		m.server.measure(in, m.now)
		in.Request.replied(in)
	case Counted:
		m.counting = false
		m.orphans.noteCensus(in.Points)
		m.room.noteCensus(in.Points, m.rows())
	case Flushed:
		if m.move != nil && m.move.phase == flushing && m.move.flush.Number == in.Number {
			m.move.flushed = true
		}
	}
}

// learn takes in a new view.
func (m *Machine) learn(v *view) {
	old, before := m.view, m.rows()
	m.view = v
	if v.tableLease != nil {
		m.firstTable = cmp.Or(m.firstTable, v.tableLease.UID)
	}
	if old == nil {
		m.restart = findRestart(&m.cfg, v)
	}
	ended := m.learnIdentity()
	m.learnPeers()
	m.learnGuards()
	m.learnRows(old, before, ended)
	m.learnArrivals(old)
	m.announceShortage()
	m.warnOfOtherControllers()
	if err := cmp.Or(v.checkTable(&m.cfg), m.checkProgram()); err != nil {
		m.stop(err)
	}
}

// act makes the decisions that are due.
func (m *Machine) act() {
	m.expireWrites()
	if m.view != nil {
		m.findOrphans()
		m.accept()
		m.makeRoom()
	}
	// A drain needs no server.
	m.give()
	switch {
	case m.outOfTime():
		m.cfg.Log.Warn("Exiting before the handover is confirmed; the others take any rows that are left when the bucket expires", "rows", len(m.rows()))
		m.stop(nil)
	case !m.informed():
	case m.identity.phase == unborn && m.leaving():
		if m.move.isDrained() && m.releaseGuards() {
			m.stop(nil)
		}
	case m.identity.phase == unborn:
		m.join()
	case m.identity.phase != releasing:
		m.keepGuards()
		m.prove()
		if !m.leaving() {
			m.tidy()
			m.proposeOrphans()
			m.takeOrphans()
		}
	}
}

// stop makes this step the last. err is for a fault that no retry will mend.
func (m *Machine) stop(err error) {
	m.out.Done = true
	m.out.Err = err
}

// reached reports whether t has come. Machine.wake has the times that need a step of their own.
func (m *Machine) reached(t time.Time) bool {
	return !m.now.Before(t)
}

// rows are this replica's by the latest view.
func (m *Machine) rows() hashrange.Set {
	if m.view == nil {
		return nil
	}
	return m.view.shares[m.identity.uid()]
}

// count asks for a census, unless one is under way.
func (m *Machine) count() {
	m.out.Census = m.out.Census || !m.counting
	m.counting = true
}
