// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package balance

import (
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/table"
)

// band is the loads that need no move, as multiples of the target.
type band struct {
	low, high float64
}

// Levelling goes on until all are in the narrow band, and starts again only
// when one leaves the wide one. With a single band, a replica that came to rest
// at its edge would be pushed over by the least noise. Work is noisier than
// size, and a replica that has little of it harms nobody.
var (
	levelling     = band{low: 0.88, high: 1.08}
	resting       = band{low: 0.75, high: 1.15}
	levellingWork = band{high: 1.15}
	restingWork   = band{high: 1.35}
)

// These are multiples of the target.
const (
	// minGain is how much a move must narrow the gap between its two replicas, and
	// minGainAtRest how much one must that is to start the levelling.
	minGain, minGainAtRest = 0.02, 0.1
	// usualMove keeps a newcomer among many replicas from collecting a sliver from each.
	usualMove = 0.18
)

const (
	// minDrift is the gap, in objects of the mean size, below which replicas at rest stay at rest.
	minDrift = 10
	// minWork is the gap in work that is worth a move: a tenth of one worker's time.
	minWork = table.Worker / 10
)

// Move is the next step towards level.
type Move struct {
	From, To types.UID
	// Gap is how much lighter To is, as a part of From's load.
	Gap float64

	// aim is in the unit that is being levelled, and side in the other one.
	aim, side goal
	// room is the receiver's, in bytes.
	room float64
	// work is the donor's, as it last reported it.
	work int64
}

// goal is how much a move should carry in one unit, and how much it may.
type goal struct {
	unit                Unit
	target, want, limit float64
}

// Next returns the move to make in a unit, if any. Set inProgress from a change
// of the members or the table until Next has found no move.
func Next(members []Member, u Unit, inProgress bool) (Move, bool) {
	if len(members) < 2 || u == Work && Size(members) != Bytes {
		return Move{}, false
	}
	// One that is full below the mean would make all others look too heavy.
	mean, least := u.Target(members), minGain*Bytes.Target(members)
	sorted := slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.room() < least && u.Of(m.Load) < mean })
	if len(sorted) < 2 || mean == 0 {
		return Move{}, false
	}
	slices.SortFunc(sorted, u.lighter)
	t, to := u.Target(sorted), sorted[0]

	narrow, wide := levelling, resting
	all := total(sorted)
	minGap := minDrift * u.Of(all) / float64(max(all.Objects, 1))
	if u == Work {
		narrow = levellingWork
		wide = restingWork
		minGap = minWork
	} else if inProgress {
		minGap = 0
	}

	for _, from := range slices.Backward(sorted[1:]) {
		load, largest, gap := u.Of(from.Load), u.Of(from.Largest), u.Of(from.Load)-u.Of(to.Load)
		floor := max(t, largest)
		// A replica comes to rest far enough inside the wide band for its own noise.
		// One that cannot stays outside it, and no noise there makes a move worth while.
		b, limit := band{narrow.low, min(narrow.high, wide.high-minGain-noise(u, from, t)/t)}, gap-max(minGain*t, 1)
		if !inProgress {
			b = wide
			limit = gap - max(minGainAtRest*t, 1) - noise(u, from, t) - noise(u, to, t)
		}
		switch needy := u.Of(to.Load) < b.low*t; {
		case load <= b.high*floor && (!needy || load <= floor):
		case from.Stuck && u != Work, gap < minGap, load-largest < minGain*t, float64(from.Smallest.Bytes) > to.room():
		case u.Of(from.Smallest) > limit:
		default:
			want := max(min(load-floor, t-u.Of(to.Load)), min(usualMove*t, gap/2, load-levelling.low*t-minGain*t))
			return Move{
				From: from.Bucket, To: to.Bucket, Gap: gap / load,
				aim: goal{u, t, want, limit}, side: side(members, u, from, to), room: to.room(), work: from.Load.Work,
			}, true
		}
	}
	return Move{}, false
}

// Overworked returns the members whose work is outside the wide band, and
// outside the narrow one by more than chance would explain.
func Overworked(members []Member) (buckets []types.UID) {
	if len(members) < 2 {
		return nil
	}
	t := Work.Target(members)
	for _, m := range members {
		if floor := max(t, Work.Of(m.Largest)); Work.Of(m.Load) > restingWork.high*floor && m.sureWork() > max(levellingWork.high*floor, minWork) {
			buckets = append(buckets, m.Bucket)
		}
	}
	return buckets
}

// noise is how far m's load may be off if each point's is off by a tenth. Among
// many small points such errors cancel out, and the bands allow for what is left.
func noise(u Unit, m Member, t float64) float64 {
	return min(u.Of(m.Load)/10, max(u.Of(m.Largest)-t/20, 0)/3)
}

// side returns what a move in unit u should do to the other unit: level that
// too if it can, and make no replica too busy.
func side(members []Member, u Unit, from, to Member) goal {
	g := goal{unit: Work, limit: math.Inf(1)}
	switch {
	case u == Work:
		g.unit = Bytes
	case u == Objects, !slices.ContainsFunc(members, func(m Member) bool { return m.sureWork() >= minWork }):
		return g
	}
	g.target = g.unit.Target(members)
	g.want = max(0, min(g.unit.Of(from.Load)-g.target, g.target-g.unit.Of(to.Load)))
	if g.unit == Work {
		g.limit = max(max(levellingWork.high*max(g.target, Work.Of(to.Largest)), minWork/2)-to.sureWork(), minGain*g.target)
	}
	return g
}
