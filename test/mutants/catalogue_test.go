// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package mutants

const (
	identity   = "internal/protocol/coordinator/identity.go"
	membership = "internal/protocol/coordinator/membership.go"
	takeover   = "internal/protocol/coordinator/takeover.go"
	handover   = "internal/protocol/coordinator/handover.go"
	warmUp     = "internal/protocol/coordinator/warmup.go"
	room       = "internal/protocol/coordinator/room.go"
	stall      = "internal/protocol/coordinator/stall.go"
	restart    = "internal/protocol/coordinator/restart.go"
	ordinals   = "internal/protocol/coordinator/ordinals.go"
	status     = "internal/protocol/coordinator/status.go"
	gaps       = "internal/pure/gaps/gaps.go"
	progress   = "internal/cache/shardcache/progress.go"
	proof      = "internal/cache/shardcache/proof.go"
	core       = "internal/replica/engine/engine.go"
	feed       = "internal/cache/shardcache/feed.go"
	follow     = "internal/cache/shardcache/follow.go"
	position   = "internal/cache/shardcache/position.go"
	source     = "internal/cache/shardcache/source.go"
	scope      = "internal/cache/shardcache/scope.go"
	blame      = "internal/cache/shardcache/blame.go"
	sink       = "internal/cache/shardcache/sink.go"
	keeper     = "internal/cache/shardcache/keeper.go"
	byName     = "internal/cache/shardcache/byname.go"
	lookups    = "internal/cache/shardcache/lookups.go"
	borrower   = "internal/cache/shardcache/borrower.go"
	observer   = "internal/adapter/controllers/observer.go"

	// These are packages with tests.
	simulation = "internal/replica/engine"
	informer   = "internal/cache/shardcache"
	endToEnd   = "test/e2e"
)

// shortcuts are named after the scenarios in the simulation that catch them.
var shortcuts = map[string][]edit{
	"TakingWithoutFencing": {{takeover, "case b.held() && m.peers.expired(b):", "case b.held() && m.peers.expired(b):\nb.Lease = withoutHolder(b.Lease)\ncase false:"}},
	"AdmittingAfterAWriteOfUnknownOutcome": {
		{handover, "rows, o := h.rows(), h.offer", "if h.offer != nil && h.offer.writtenOver != \"\" && h.failure != \"\" {\nh.offer = nil\n}\nrows, o := h.rows(), h.offer"},
	},
	"DecidingFromTheWatch": {
		{membership, "m.program = newProgram(l, m.peers)", "m.program, l.Renewals = newProgram(l, m.peers), watched{l.Renewals, m}"},
		{membership, "if deleted {", "if deleted {\ndelete(m.peers.observations, l.UID)"},
		{membership, "// own returns", `type watched struct {
			Client
			m *membership
		}

		func (w watched) List(selector string, done func([]coordinationv1.Lease, error)) {
			w.Client.List(selector, func(leases []coordinationv1.Lease, err error) {
				if w.m.ready {
					leases = []coordinationv1.Lease{*w.m.identity.lease}
					for uid, o := range w.m.peers.observations {
						if uid != w.m.identity.uid() {
							leases = append(leases, *o.lease)
						}
					}
				}
				done(leases, err)
			})
		}
		// own returns`},
	},
	"TakingAnAbsentBucketAtOnce":          {{takeover, "if !m.contact.passed(t.absent", "if uid == table.Unknown && !m.contact.passed(t.absent"}},
	"NotWaitingAfterTheTableWasRecreated": {{takeover, "if !m.contact.passed(t.absent", "if uid != table.Unknown && !m.contact.passed(t.absent"}},
	"KeepingAnAbsenceTimerAcrossTables": {
		{takeover, "key := absence{v.tableUID(), uid}", "key := absence{bucket: uid}"},
		{takeover, "[absence{v.tableUID(), uid}]", "[absence{bucket: uid}]"},
	},
	"ExtendingValidityWithoutReadingTheTable": {{identity, "= l, report, began", "= l, report, began\nid.until = began.Add(id.Timing.validity())"}},
	"RejoiningUnderTheSameIdentity": {
		{identity, "table.Holder(b.Lease) != id.Pod || ", ""},
		{identity, "l.ManagedFields = []metav1.ManagedFieldsEntry{{}}", "l.Spec.HolderIdentity = &id.Pod"},
	},
	"AdmittingAWarmRange": {
		{handover, "if a.Admit = a.Cache; o != nil", "a.Cache, a.Warm = a.Cache.Union(a.Warm), nil\nif a.Admit = a.Cache; o != nil"},
	},
	"GivingBeforeTheWarmUpEnds": {
		{"internal/protocol/coordinator/drain.go", "return !o.warming", "return true"},
		{handover, "case o != nil && o.writtenOver", "case o != nil && !o.warming && o.writtenOver"},
	},
	"TakingAPodNameForThePod":      podByName,
	"CountingValidityFromTheReply": {{identity, "id.until = sent.Add", "id.until = id.Clock.Now().Add"}},
}

var (
	noDrain          = []edit{{"internal/protocol/coordinator/drain.go", "len(busy) > 0 {", "len(busy) < 0 {"}, {handover, "a.Cache = a.Cache.Minus(o.ranges)", ""}}
	admitBeforeSync  = []edit{{core, "a.Admit.Intersect(health.Synced)", "a.Admit"}}
	noWaitAfterStock = []edit{{"internal/protocol/coordinator/guard.go", "if g.existed && !drainedAndReleased(g.lease) {", "if false {"}}
	evictionsHeard   = []edit{{"internal/cache/shardcache/marker.go", "case m.tombstone != nil:", "case m.tombstone == nil && m.Name != barrierName:\nh.Handler.OnDelete(m)\ncase m.tombstone != nil:"}}
	noDropMarks      = []edit{{"internal/cache/shardcache/intake.go", "case !w.position.seen(cfg.Key.Hash(obj), version):", "default:"}, {keeper, "cached && older(version, e.version)", "cached && older(version, version) && e.bytes > 0"}}
	noExpiry         = []edit{{core, "> 0 && !c.Now().Before(a.until)", "< 0"}, {core, "lapsed := !now.Before(a.Until)\n", "lapsed := a.Until.IsZero()\n"}, {core, "if !next.IsZero() {", "if next.After(now) {"}}
	staleAdmitted    = []edit{{core, "if lapsed || len(health.Stale) > 0 {", "if lapsed {"}}
	exclusionKept    = []edit{
		{source, "	chooser *exclusion.Chooser", "chooser *exclusion.Chooser\nkept exclusion.Selection"},
		{scope, "sent.excluded = s.chooser.ForWatch(ranges, s.limits.budget())", "if s.kept.Size == 0 {\ns.kept = s.chooser.ForWatch(ranges, s.limits.budget())\n}\nsent.excluded = s.kept"},
	}
	elsewhereAbsent = []edit{{borrower, "!v.directory.isAway(name) && ", ""}}
	releaseDeletes  = []edit{{byName, "k.ledger.remove(key)\n\t\tk.withdraw(ctx, key)", "k.inferDeletion(ctx, key)"}}
	podByName       = []edit{{restart, " || b.report.PodUID != r.PodUID", ""}}
	noProof         = []edit{{progress, ".Minus(p.doubted), Warm", ", Warm"}}
	noParking       = []edit{{room, "size > 0 && used+size > readable", "size < 0"}}
	lateDeath       = []edit{{gaps, "return min(period+max(period, leastDelay), duration)", "return duration"}}
	stockUnowned    = []edit{{gaps, "s.Stock(); active {", "s.Stock(); active && false {"}}
	undecodableOpen = []edit{{core, ".Minus(health.HeldBack)", ""}}
)

var noWaitForOrdinals = []edit{{ordinals, "cleared: !elected", "cleared: true || elected"}}

var unitMutants = map[string]mutant{
	"a death shows late":            {lateDeath, simulation, "TestStatus/Death", "unsaid"},
	"stock's keys count as unowned": {stockUnowned, simulation, "TestStatus/Stock", "a false alarm"},
	"one slow renewal is an alarm":  {[]edit{{gaps, "period+max(period, leastDelay)", "period"}}, simulation, "TestStatus/SlowServer", "a false alarm"},
	"an outage is unsaid":           {[]edit{{status, "m.own(v) && cutOff:", "m.own(v) && cutOff && false:"}}, simulation, "TestStatus/Outage", "unsaid"},
	"an old death is unsaid":        {[]edit{{status, "case !seen.advanced &&", "case false &&"}}, simulation, "TestStatus/Newcomer", "still not"},
	"lapsed guards are unsaid":      {[]edit{{status, "add(gaps.Guards, rows)", ""}}, simulation, "TestStatus/Guards", "still not"},
	"no wait for ordinals":          {noWaitForOrdinals, simulation, "TestOrdinalElection/RollsInInAnyOrder", "two owners"},
	"guards taken during the wait for ordinals": {
		[]edit{{"internal/protocol/coordinator/guards.go", "drainedAndReleased(g.lease) })) {", "drainedAndReleased(g.lease) })) && false {"}},
		simulation, "TestOrdinalElection/RollsInInAnyOrder", "two owners",
	},
	"lower ordinals taken on trust": {
		[]edit{{ordinals, "count := min(highest, maxOrdinals)", "count := 0"}}, simulation, "TestOrdinalElection/BucketsAreLowered", "two owners",
	},
	"buckets from before a rollback count": {
		[]edit{{ordinals, "held && seen.renewed,", "held,"}}, simulation, "TestOrdinalElection/RollsInAgain", "two owners",
	},
	"a peer counts only once it has renewed": {
		[]edit{{ordinals, "held && ok && peerSet", "live && ok && peerSet"}}, simulation, "TestOrdinalElection/RollsInAgain", "two owners",
	},
	"guards do not record the rollout": {
		[]edit{{ordinals, "if !shardedBefore {", "if true {"}}, simulation, "TestOrdinalElection/ScalesAsUsual", "still not",
	},
	"no drain":            {noDrain, simulation, "TestRandomFaults$", "two owners"},
	"admit before sync":   {admitBeforeSync, simulation, "TestRandomFaults$", "stale cache"},
	"no expiry":           {noExpiry, simulation, "TestRandomFaults$", "two owners"},
	"expiry by the timer": {[]edit{{core, "> 0 && !c.Now().Before(a.until)", "< 0"}}, simulation, "TestRandomFaults$", "two owners"},
	"no wait after stock": {noWaitAfterStock, simulation, "TestBehaviour/RollsIn", "two owners"},
	"no cancel at expiry": {[]edit{{core, "e.cancel(hashrange.All(), cmp.Or(a.Lapse, ErrExpired))", "_ = cmp.Or(a.Lapse)"}}, simulation, "TestRandomFaults$", "two owners"},
	"no Demote at expiry": {[]edit{{core, "gap := old.over(e.cfg.Clock)", "gap := false\nif old.over(e.cfg.Clock) {\nreturn\n}"}}, simulation, "TestRandomFaults$", "promoted"},
	"gap missed by a late timer": {
		[]edit{{core, "gap := old.over(e.cfg.Clock)", "gap := false"}}, simulation, "TestListenerHearsOfAGap", "the listener heard",
	},
	"key refused across a renewal": {
		[]edit{{core, "case a != e.admission.Load():", "case false:"}}, simulation, "TestRenewalDuringACheck", "a key was refused",
	},
	"skipped keys forgotten": {
		[]edit{{"internal/replica/engine/subscription.go", "s.listener.Enqueue(k.key)", "_ = k"}}, simulation, "TestRandomFaults$", "not told",
	},
	"evicted before Demote has the keys": {
		[]edit{{core, "e.assignment = a\n", "e.assignment = a\nfor _, c := range e.caches {\nc.Hold(a.Cache, a.Warm)\n}\n"}}, simulation, "TestRandomFaults$", "wrong demotion",
	},
	"stale cache admitted":        {staleAdmitted, simulation, "TestRandomFaults$", "stale cache"},
	"undecodable object admitted": {undecodableOpen, simulation, "TestUnhealthyCache", "the listener heard"},
	"timers run in an outage": {
		[]edit{{"internal/protocol/coordinator/contact.go", "return c.Timing.period() * 3 / 2", "return time.Hour"}}, simulation, "TestBehaviour/Outage", "seed",
	},
	"timers restart after an error": {
		[]edit{{membership, "m.contact.noteRenewal()", "m.contact.noteRenewal()\nfor _, o := range m.peers.observations {\nif m.failure != \"\" {\no.changed = m.contact.now()\n}\n}"}},
		simulation, "TestRandomFaultsThatNeverEnd", "no owner",
	},
	"no roll call": {
		[]edit{{"internal/protocol/coordinator/rollcall.go", "return b.report.RollCall == 0 }", "return true }"}}, simulation, "TestEndlessFault/LeaverGives", "still not",
	},
	"reply taken for an older renewal's": {
		[]edit{{identity, "id.lease.DeepCopy(), report, began)", "id.lease.DeepCopy(), report, id.Clock.Now())"}}, simulation, "TestBehaviour/RollCall", "still not",
	},
	"no least recovery": {
		[]edit{{stall, "max(patience, leastRecovery)", "max(patience, 0)"}}, simulation, "TestEndlessFault/ShortLease", "rows moved before",
	},
	"no probation": {[]edit{{"internal/protocol/coordinator/peers.go", "if count == 0 {", "if true {"}}, simulation, "TestEndlessFault/CrashLoop", "a pause"},
	"restored table followed at once": {
		[]edit{{handover, "rows.Minus(h.withheld)", "rows"}}, simulation, "TestEndlessFault/RestoredTable", "two owners",
	},
	"warm taken for synced": {
		[]edit{{"internal/replica/engine/caches.go", "h.Synced.Intersect(s.Synced)", "h.Synced.Intersect(s.Synced.Union(s.Warm))"}}, simulation, "TestRandomFaults$", "stale cache",
	},
	"no drain after a warm-up": {
		[]edit{{warmUp, "o.began = o.closed", "o.drained, o.writtenOver = o.closed, \"\""}, {handover, "a.Cache = a.Cache.Minus(o.ranges)", ""}}, simulation, "TestRandomFaults$", "two owners",
	},
	"no warm-up": {[]edit{{handover, "o.warming = wait > 0 &&", "o.warming = false &&"}}, simulation, "TestMoves/KeysWorkOn", "keys paused"},
	"warm-up outlasts the grace period": {
		[]edit{{warmUp, "return h.Timing.DrainLimit - max(", "return time.Hour - max("}}, simulation, "TestMoves/LeaverWaits", "still not",
	},
	"work forgotten in a move": {
		[]edit{{"internal/protocol/coordinator/coordinator.go", ", h.bequest())", ")"}}, simulation, "TestMoves/WorkIsLevelled", "busy namespaces",
	},
	"load counted for rows that have moved": {
		[]edit{{"internal/protocol/coordinator/loads.go", "Load: v.load(b)", "Load: table.Total(r.Load)"}}, simulation, "TestMoves/WorkThatHasMoved", "busy namespaces moved",
	},
	"objects counted for rows that have moved": {
		[]edit{{"internal/protocol/coordinator/loads.go", "Load: v.load(b)", "Load: table.Total(r.Load)"}, {handover, "table.Load{Work: p.Work}", "p.Load"}},
		simulation, "TestMoves/SecondReplica", "it took",
	},
	"a burst moves rows":            {[]edit{{"internal/protocol/coordinator/level.go", ".Add(lv.patience()))", ")"}}, simulation, "TestMoves/Burst", "a pause"},
	"old work holds up a scale-out": {[]edit{{"internal/protocol/coordinator/level.go", "case lv.stuckUntil.IsZero():", "case false:"}}, simulation, "TestScaleOutAmidRisingWork", "still not"},
	"standing aside ends levelling": {[]edit{{"internal/protocol/coordinator/level.go", " && aside && ", " && aside && false && "}}, simulation, "TestScaleOutAmidRisingWork", "still not"},
	"crash loop keeps its rows":     {[]edit{{restart, "b.report.Restarted && ", "false && "}}, simulation, "TestMoves/CrashLoop", "still not"},
	"read goes on past the limit":   {noParking, simulation, "TestMemoryLimit/FirstPod", "over the limit"},
	"growth goes on past the limit": {[]edit{{room, "if used > most {", "if false {"}}, simulation, "TestMemoryLimit/RowsThatGrow", "replicas needed"},
	"no proof":                      {noProof, informer, "TestWarmRangeIsSynced", "Synced()"},
	"proof by any event":            {[]edit{{proof, " && reached(at.resume, p.version)", ""}}, informer, "TestWarmRangeIsSynced", "FAIL"},
	"proof by a rewound version":    {[]edit{{proof, "!reached(version, newest)", "newest == \"\""}}, informer, "TestWarmRangeIsReadAgain/a_restore", "Synced()"},
	"one proof for two wins":        {[]edit{{progress, "ranges.Minus(p.unasked))", "ranges)"}}, informer, "TestProofIsForOneWin", "Synced()"},
	"key that is put back is lost": {
		[]edit{{"internal/replica/backlog/backlog.go", ", e)\n\t\treturn Flood", ", e)\ndelete(b.waiting, name)\nreturn Flood"}}, "internal/replica/backlog", "TestChangeGoesFirst", "never reconciled",
	},
	"evictions heard": {evictionsHeard, informer, "TestEvictionIsNotDeletion", "FAIL"},
	"no drop marks":   {noDropMarks, informer, "TestGain", "the handler heard"},
	"re-open from the higher version": {
		[]edit{{position, "lead{p.ranges, p.resume})\n\t\t\tp.resume = l.version", "lead{p.ranges, p.resume})"}}, informer, "TestGainBehind", "lower version",
	},
	"no barrier": {[]edit{{feed, "idle() || !f.flush(ctx) {", "idle() {"}}, informer, "TestSyncedWaits", "Synced()"},
	"a barrier for each name": {
		[]edit{{sink, "e.barriers == s.outlet.barriers", "e.barriers <= s.outlet.barriers"}}, informer, "TestRecreatedNames", "passes over the cache",
	},
	"no fresh read":    {[]edit{{follow, " || exhausted", " || exhausted && false"}}, informer, "TestWatchesThatBringNothing", "1 lists, want 2"},
	"no version check": {[]edit{{source, "older(current, seen)", "older(current, current)"}}, informer, "TestVersionThatGoesBackwards", "2 lists, want 3"},
	"undecodable object swept": {
		[]edit{{sink, "s.ledger.found(key, place, read)", "if _, leftOut := s.undecodable[key]; !leftOut {\ns.ledger.found(key, place, read)\n}"}}, informer, "TestUndecodable", "the handler heard",
	},
	"not held taken for not found": {
		[]edit{{lookups, "case l.cfg.Key == hashrange.UID:", "case true:"}}, informer, "TestHalfRead", "want ErrNotHeld",
	},
	"elsewhere taken for absent": {elsewhereAbsent, informer, "TestOwnersAtRandom", "wrong answer"},
	"evicted child taken for absent": {
		[]edit{{sink, "s.directory.sendAway(key)", ""}}, informer, "TestOwnersAtRandom", "wrong answer",
	},
	"change of owner taken for a deletion": {releaseDeletes, informer, "TestOwnersAtRandom", "wrong event"},
	"page overrides a newer event": {
		[]edit{{byName, "if !r.isOvertaken(", "if true || !r.isOvertaken("}}, informer, "TestOwnersAtRandom", "wrong",
	},
	"event overrides a newer page": {[]edit{{byName, "if now.version != 0 && late", "if false && late"}}, informer, "TestOwnersAtRandom", "wrong event"},
	"object created during a read is swept": {
		[]edit{{byName, "k.directory.found(k.directory.digest(key), r.number)", "_ = key"}}, informer, "TestOwnersAtRandom", "wrong",
	},
	"undecodable child admits its owner": {
		[]edit{{"internal/cache/shardcache/undecodable.go", "p.OwnerReferences = obj.GetOwnerReferences()", ""}}, informer, "TestUndecodableChild", "Undecodable (-want",
	},
	"failed lookup taken for not found": {
		[]edit{{"internal/cache/shardcache/remote.go", "errors.New(err.Error())", "errors.Join(err)"}}, informer, "TestFailedLookup", "want failed",
	},
	"gain before the eviction hooks":  {[]edit{{feed, " || !f.sink.hooks.idle()", ""}}, informer, "TestGainWaitsForEviction", "Synced()"},
	"exclusion kept across a gain":    {exclusionKept, informer, "TestExclusionsFollow", "the request excludes"},
	"selector never blamed":           {[]edit{{blame, "s.control(ctx, v) != nil", "s.control(ctx, v) != nil || true"}}, informer, "TestRefusedSelector", "Synced()"},
	"selector blamed with no control": {[]edit{{blame, "s.control(ctx, v) != nil", "false"}}, informer, "TestSelectorIsNotBlamed", "was dropped"},
	"page kept alive":                 {[]edit{{source, "meta.EachListItemWithAlloc", "meta.EachListItem"}}, informer, "TestGivenRange", "still in memory"},
}

var endToEndMutants = map[string]mutant{
	"a death shows late":            {lateDeath, endToEnd, "TestOnCall/SIGKILL", "the status does not name its namespace"},
	"stock's keys count as unowned": {stockUnowned, endToEnd, "TestOnCall/A_rollback", "was being reconciled"},
	"which takes a whole type by its UID": {
		[]edit{{"internal/pure/ownership/ownership.go", "case kind.ByName:", "case false:"}}, endToEnd, "TestWhichNames/uid", "reconciles it",
	},
	"which takes a Namespace for its contents": {
		[]edit{{"internal/plugin/subject.go", `hashrange.At(s.Key.HashKey("", subject[1]))`, "hashrange.At(contents)"}}, endToEnd, "TestWhichNames/namespace", "reconciles it",
	},
	"no drain":                     {noDrain, endToEnd, "TestLongReconcileIsDrained", "overlapped"},
	"evictions heard":              {evictionsHeard, endToEnd, "TestReplicasJoinAndLeave/gate_on", "is live, but"},
	"admit before sync":            {admitBeforeSync, endToEnd, "TestNewOwnerWaitsForEveryCache", "was reconciled before"},
	"no drop marks":                {noDropMarks, endToEnd, "TestRangesChangeUnderChurn", "out of order"},
	"exclusion kept across a gain": {exclusionKept, endToEnd, "TestRangesChangeUnderChurn/gate_off", "the cache equals a fresh list"},
	"no expiry":                    {noExpiry, endToEnd, "TestFault/partition", "overlapped"},
	"no wait after stock":          {noWaitAfterStock, endToEnd, "TestRollInFromStockAndBack", "overlapped"},
	"undecodable object admitted":  {undecodableOpen, endToEnd, "TestUndecodableObject/gate_on", "on a cache that lacks"},
	"no wait for ordinals":         {noWaitForOrdinals, endToEnd, "TestRollInFromOrdinal", "overlapped"},
	"no wait for Tekton's stock pods": {
		[]edit{{"internal/protocol/coordinator/guards.go", "if gs.ordinals.wait(", "if gs.ordinals.cleared = gs.ordinals.cleared || gs.Ordinal[len(gs.Ordinal)-1] == '1'; gs.ordinals.wait("}},
		"test/tekton", "TestRollFromAStockStatefulSet", "works beside the stock pod",
	},
	"no proof":                    {noProof, endToEnd, "TestWarmCacheCatchesUp/gate_on", "an old version"},
	"pod known by its name":       {podByName, endToEnd, "TestRestartInTheSamePod", "FAIL"},
	"read goes on past the limit": {noParking, endToEnd, "TestWhatDoesNotFit/gate_on", "over the limit"},
	"gained keys all enqueued": {
		[]edit{{"internal/replica/backlog/backlog.go", " && len(b.fed) < max(b.queue.Workers(), 1)", ""}}, endToEnd, "TestChangesGoBefore", "waited behind",
	},
	"children do not follow": {
		[]edit{{"internal/pure/ownership/ownership.go", "if !owned || !followed {", "if true || !owned || !followed {"}}, endToEnd, "TestChildrenFollow", "a child that arrives first",
	},
	"change of owner taken for a deletion": {releaseDeletes, endToEnd, "TestChildrenFollow", "taken for deletions"},
	"duck informer read at once": {
		[]edit{{"internal/adapter/ducks/factory.go", "err := f.await(ctx, i); err != nil", "err := ctx.Err(); err != nil"}}, endToEnd, "TestShardedDucks/gate_on", "half-filled",
	},
	"own key read through in fixed mode": {
		[]edit{{"internal/adapter/borrowing.go", "if p.Readers.Enabled() {", "if true {"}}, endToEnd, "TestReadThroughGivesNoSecondOwner", "was reconciled",
	},
	"owner key in format 1": {
		[]edit{{"internal/pure/table/codec.go", "return 2", "return 1"}}, endToEnd, "TestTheReleaseLeavesATable", "FAIL",
	},
	"Leases that the release cannot see": {
		[]edit{{"internal/pure/table/lease.go", `prefix + "component"`, `prefix + "component2"`}, {"internal/pure/table/lease.go", `+ ".table"`, `+ ".table2"`}},
		endToEnd, "TestRollFromTheRelease", "overlapped",
	},
	"one election for all selectors": {
		[]edit{{"internal/adapter/election.go", "return name + e.suffix", "return name"}}, endToEnd, "TestFixedHalves/gate_on", "timed out",
	},
	"fixed mode releases at once": {
		[]edit{{"internal/adapter/election.go", "e.held.Store(lease.Name, lease.Spec)", ""}}, endToEnd, "TestFixedStandbyWaits", "overlapped",
	},
}
