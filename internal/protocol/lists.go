// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"time"

	"github.com/knshard/knshard/internal/pure/table"
)

// lists keeps the view fresh. Each view is from a list that began after the
// one before had arrived, so views never go back in time.
type lists struct {
	// begun counts the lists. The replies to those up to superseded are ignored.
	begun, superseded int
	// due is when the next is wanted. overdue is when to try again, while the last has not succeeded.
	due, overdue time.Time
	// outdated is when to stop writing on the view's word.
	outdated time.Time
	// labelled is set while the table and every guard are known to have the
	// component's label. Stock's Leases have none, so until then it reads all.
	labelled bool
}

// informed reports whether there is a view that is not outdated.
func (m *Machine) informed() bool {
	return !m.reached(m.lists.outdated)
}

func (m *Machine) selector() string {
	if !m.lists.labelled {
		return ""
	}
	return m.cfg.Component.Selector()
}

// refresh asks for a list that begins no later than delay from now.
func (m *Machine) refresh(delay time.Duration) {
	if t := m.now.Add(delay); t.Before(m.lists.due) {
		m.lists.due = t
	}
}

// list begins one if that is due, or if the last is overdue.
func (m *Machine) list() {
	l := &m.lists
	if !m.reached(l.overdue) || l.overdue.IsZero() && !m.reached(l.due) {
		return
	}
	l.begun++
	l.overdue = m.now.Add(m.patience())
	// Each renewal asks for a list, so this is only for when none gets through.
	l.due = l.overdue.Add(m.cfg.Timing.period())
	number := l.begun
	m.send(Request{Verb: List, Selector: m.selector(), what: "listing Leases"}, func(r Reply) { m.listed(number, r) })
}

func (m *Machine) listed(number int, r Reply) {
	l := &m.lists
	if number <= l.superseded {
		return
	}
	if r.Err != nil {
		m.failed(r)
		if number == l.begun {
			l.overdue = m.now.Add(m.cfg.Timing.errorPause())
		}
		return
	}
	// A later list was for news that this one may lack.
	if number < l.begun {
		m.refresh(0)
	}
	l.superseded = l.begun
	l.overdue = time.Time{}

	v := newView(&m.cfg, r.Leases, m.view, m.peers.decode)
	v.number = number
	v.began = r.Request.began
	allGuards := len(v.guards) == len(m.cfg.Guards)
	l.labelled = v.hasTable() && allGuards
	if r.Request.Selector != "" && (v.tableLease == nil || !allGuards) {
		m.refresh(0) // What is missing may only have lost its label.
		return
	}
	for _, g := range v.guards {
		l.labelled = l.labelled && g.Labels[table.ComponentLabel] == string(m.cfg.Component)
	}
	l.outdated = m.now.Add(m.cfg.Timing.validity())
	m.learn(v)
}
