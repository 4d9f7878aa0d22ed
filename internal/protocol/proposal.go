// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// proposal says who is to have some ranges. The report has an offer for each of its parts.
type proposal []part

type part struct {
	to     types.UID
	ranges hashrange.Set
	load   table.Load
	busy   table.KeyDigests
	// asked is since when the taker has owed a claim, or zero.
	asked time.Time
}

func (p proposal) ranges() (all hashrange.Set) {
	for _, part := range p {
		all = all.Union(part.ranges)
	}
	return all
}

// to returns the ranges that are for one taker.
func (p proposal) to(taker types.UID) hashrange.Set {
	return p.within(hashrange.All(), func(uid types.UID) bool { return uid == taker }).ranges()
}

func (p proposal) offers() (offers []table.Offer) {
	for _, part := range p {
		offers = append(offers, table.Offer{To: part.to, Ranges: table.Spans(part.ranges), Load: part.load, Busy: part.busy})
	}
	return offers
}

// within returns what is left of p inside ranges, for the takers that pass filter.
func (p proposal) within(ranges hashrange.Set, filter func(types.UID) bool) (left proposal) {
	for _, part := range p {
		part.ranges = part.ranges.Intersect(ranges)
		if !part.ranges.Empty() && filter(part.to) {
			left = append(left, part)
		}
	}
	return left
}

func anyone(types.UID) bool { return true }

func among(takers []balance.Member) func(types.UID) bool {
	return func(uid types.UID) bool {
		return slices.ContainsFunc(takers, func(t balance.Member) bool { return t.Bucket == uid })
	}
}

// propose divides ranges, which hold points, among takers.
func (m *Machine) propose(ranges hashrange.Set, points balance.Points, takers []balance.Member, reason string) (p proposal) {
	shares := balance.Spread(m.view.table, ranges, points, takers).Shares()
	for _, taker := range takers {
		share := shares[taker.Bucket].Intersect(ranges)
		if share.Empty() {
			continue
		}
		p = append(p, part{to: taker.Bucket, ranges: share, load: points.Within(share).Total(), busy: m.replica.Activity(share).Keys})
		m.cfg.Log.Info("Offered rows", "ranges", share.String(), "to", table.Holder(m.view.bucket(taker.Bucket).Lease), "reason", reason)
	}
	return p
}

// awaitClaims finds the takers that leave offers of ranges unanswered. A recent
// renewal does not show that a replica is alive: by default it may be ten seconds old.
func (m *Machine) awaitClaims(p proposal, ranges hashrange.Set) {
	for i := range p {
		part, b := &p[i], m.view.bucket(p[i].to)
		if b == nil || b.report == nil || b.UID == m.identity.uid() {
			continue
		}
		owed := proposalIn(m.identity.published).to(b.UID).Intersect(part.ranges).Intersect(ranges).Minus(table.Ranges(b.report.Claims))
		switch {
		case owed.Empty():
			part.asked = time.Time{}
		case part.asked.IsZero():
			part.asked = m.now
		case m.reached(part.asked.Add(m.answerTime(b))):
			m.peers.seen[b.UID].deaf = true
		}
	}
}

// proposalIn undoes offers. The report may be nil.
func proposalIn(report *table.Report) (p proposal) {
	if report == nil {
		return nil
	}
	for _, o := range report.Offers {
		p = append(p, part{to: o.To, ranges: table.Ranges(o.Ranges), load: o.Load, busy: o.Busy})
	}
	return p
}

// proposalOf returns the offers of another replica that stand. One that is silent cannot take back those of rows that have found an owner.
func (m *Machine) proposalOf(b *bucket) proposal {
	p := proposalIn(b.report)
	if len(p) == 0 || m.punctual(b) {
		return p
	}
	return p.within(m.view.shares[b.UID].Union(m.orphans.all), anyone)
}
