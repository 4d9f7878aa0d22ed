// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package mutants

const (
	identity = "internal/lease/identity.go"
	reclaim  = "internal/lease/reclaim.go"
	give     = "internal/lease/give.go"
	holding  = "internal/lease/holding.go"
	guard    = "internal/lease/guard.go"
	feed     = "internal/shardcache/feed.go"
	position = "internal/shardcache/position.go"
)

// shortcuts are named after the scenarios in internal/lease that catch them.
var shortcuts = map[string][]edit{
	"TakingWithoutFencing":                 {{reclaim, "if v.outdated && r.renewalDue() {", "if b.Spec.HolderIdentity = nil; true {"}},
	"AdmittingAfterAWriteOfUnknownOutcome": {{give, "if !written {", "if !written {\nr.give = nil"}},
	"DecidingFromTheWatch": {
		{"internal/lease/replica.go", "return r.newView(list.Items, began)", `if r.Status().Joined {
			list.Items = nil
			for _, seen := range r.sightings.byUID {
				if seen.lease.UID == r.identity.uid() {
					seen.lease = r.identity.lease
				}
				list.Items = append(list.Items, *seen.lease)
			}
		}
		return r.newView(list.Items, began)`},
		{"internal/lease/sightings.go", "r.Wake.Raise()", "if r.Wake.Raise(); deleted {\ndelete(r.sightings.byUID, l.UID)\n}"},
	},
	"TakingAnAbsentBucketAtOnce":          {{reclaim, "if !r.reached(since.Add(wait)) {", "if uid == table.Unknown && !r.reached(since.Add(wait)) {"}},
	"NotWaitingAfterTheTableWasRecreated": {{reclaim, "if !r.reached(since.Add(wait)) {", "if uid != table.Unknown && !r.reached(since.Add(wait)) {"}},
	"KeepingAnAbsenceTimerAcrossTables":   {{reclaim, "absence{v.tableLease.UID, uid}", "absence{bucket: uid}"}},
	"ExtendingValidityWithoutReadingTheTable": {
		{identity, "r.turnBy(began.Add(r.Timing.RetryPeriod))", "r.turnBy(began.Add(r.Timing.RetryPeriod))\nr.holding.until = r.validUntil()\nr.admit()"},
	},
	"RejoiningUnderTheSameIdentity": {
		{identity, " && table.Holder(b.Lease) == r.Pod {", " {"},
		{identity, "return true, nil", "return b.held(), nil"},
		{identity, "l.ManagedFields = []metav1.ManagedFieldsEntry{{}}", "l.Spec.HolderIdentity = &r.Pod"},
	},
	"CountingValidityFromTheReply": {{identity, "= updated, report, began", "= updated, report, r.Clock.Now()"}},
}

var (
	noDrain          = []edit{{give, "len(running) > 0 {", "len(running) < 0 {"}}
	admitBeforeSync  = []edit{{holding, "open := h.synced", "open := h.cached"}}
	noWaitAfterStock = []edit{{guard, "if g.existed && !drainedAndReleased(g.lease) {", "if false {"}}
	evictionsHeard   = []edit{{"internal/shardcache/marker.go", "case m.tombstone != nil:", "case m.tombstone == nil && m.Name != barrierName:\nh.ResourceEventHandler.OnDelete(m)\ncase m.tombstone != nil:"}}
	noDropMarks      = []edit{{feed, " && !f.position.seen(hash, version)", ""}}
	noExpiry         = []edit{{"internal/gate/gate.go", "if !now.Before(g.until) {", "if g.until.IsZero() {"}}
)

var unitMutants = map[string]mutant{
	"no drain":            {noDrain, "internal/lease", "TestRandomFaults", "two owners"},
	"admit before sync":   {admitBeforeSync, "internal/lease", "TestRandomFaults", "stale cache"},
	"no expiry":           {noExpiry, "internal/lease", "TestRandomFaults", "two owners"},
	"no wait after stock": {noWaitAfterStock, "internal/lease", "TestBehaviour/RollsIn", "two owners"},
	"no cancel at expiry": {[]edit{{"internal/gate/gate.go", "g.cancel(hashrange.All(), ErrExpired)", ""}}, "internal/lease", "TestRandomFaults", "two owners"},
	"timers kept across an outage": {
		[]edit{{"internal/lease/replica.go", "r.sightings.restart(r.Clock.Now())", ""}}, "internal/lease", "TestBehaviour/Outage", "seed",
	},
	"evictions heard": {evictionsHeard, "internal/shardcache", "TestEvictionIsNotDeletion", "FAIL"},
	"no drop marks":   {noDropMarks, "internal/shardcache", "TestGain", "the handler heard"},
	"re-open from the higher version": {
		[]edit{{position, "lead{p.ranges, p.resume})\n\t\tp.resume = version", "lead{p.ranges, p.resume})"}}, "internal/shardcache", "TestGainBehind", "lower version",
	},
	"no barrier": {[]edit{{feed, "if f.barrier(ctx) {", "if true {"}}, "internal/shardcache", "TestSyncedWaits", "Synced()"},
	"not held taken for not found": {
		[]edit{{"internal/shardcache/indexer.go", "x.cfg.Key != hashrange.Namespace {", "true {"}}, "internal/shardcache", "TestHalfRead", "want ErrNotHeld",
	},
	"page kept alive": {
		[]edit{{"internal/shardcache/source.go", "append(kept, detach(obj))", "append(kept, obj)"}}, "internal/shardcache", "TestGivenRange", "still in memory",
	},
}

var endToEndMutants = map[string]mutant{
	"no drain":            {noDrain, "test/e2e", "TestLongReconcileIsDrained", "overlapped"},
	"evictions heard":     {evictionsHeard, "test/e2e", "TestReplicasJoinAndLeave/gate_on", "is live, but"},
	"admit before sync":   {admitBeforeSync, "test/e2e", "TestNewOwnerWaitsForEveryCache", "was reconciled before"},
	"no drop marks":       {noDropMarks, "test/e2e", "TestRangesChangeUnderChurn", "out of order"},
	"no expiry":           {noExpiry, "test/e2e", "TestFault/partition", "overlapped"},
	"no wait after stock": {noWaitAfterStock, "test/e2e", "TestRollInFromStockAndBack", "overlapped"},
	"one election for all selectors": {
		[]edit{{"internal/shard/election.go", "return name + e.suffix", "return name"}}, "test/e2e", "TestFixedHalves/gate_on", "timed out",
	},
	"fixed mode releases at once": {
		[]edit{{"internal/shard/election.go", "e.held.Store(lease.Name, lease.Spec)", ""}}, "test/e2e", "TestFixedStandbyWaits", "overlapped",
	},
}
