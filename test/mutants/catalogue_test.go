// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package mutants

const (
	identity = "internal/protocol/identity.go"
	lists    = "internal/protocol/lists.go"
	tidy     = "internal/protocol/tidy.go"
	orphans  = "internal/protocol/orphans.go"
	take     = "internal/protocol/take.go"
	give     = "internal/protocol/give.go"
	reasons  = "internal/protocol/reasons.go"
	leave    = "internal/protocol/leave.go"
	assign   = "internal/protocol/assign.go"
	proposal = "internal/protocol/proposal.go"
	fitness  = "internal/protocol/fitness.go"
	parking  = "internal/protocol/parking.go"
	restart  = "internal/protocol/restart.go"
	guard    = "internal/protocol/guard.go"
	guards   = "internal/protocol/guards.go"
	ordinals = "internal/protocol/ordinals.go"
	level    = "internal/protocol/level.go"
	loads    = "internal/protocol/loads.go"
	report   = "internal/protocol/report.go"
	status   = "internal/protocol/status.go"
	gaps     = "internal/pure/gaps/gaps.go"
	progress = "internal/cache/shardcache/progress.go"
	proof    = "internal/cache/shardcache/proof.go"
	core     = "internal/replica/engine/engine.go"
	feed     = "internal/cache/shardcache/feed.go"
	follow   = "internal/cache/shardcache/follow.go"
	position = "internal/cache/shardcache/position.go"
	source   = "internal/cache/shardcache/source.go"
	scope    = "internal/cache/shardcache/scope.go"
	blame    = "internal/cache/shardcache/blame.go"
	sink     = "internal/cache/shardcache/sink.go"
	keeper   = "internal/cache/shardcache/keeper.go"
	byName   = "internal/cache/shardcache/byname.go"
	lookups  = "internal/cache/shardcache/lookups.go"
	borrower = "internal/cache/shardcache/borrower.go"

	// These are packages with tests.
	simulation = "internal/replica/engine"
	informer   = "internal/cache/shardcache"
	endToEnd   = "test/e2e"
)

// shortcuts are named after the scenarios in the simulation that catch them.
var shortcuts = map[string][]edit{
	"TakingWithoutFencing": {{tidy, "case b.held() && m.expired(b):", "case b.held() && m.expired(b):\nb.Lease = withoutHolder(b.Lease)\nm.again = true\ncase false:"}},
	"AdmittingAfterAWriteOfUnknownOutcome": {
		{give, "	m.chooseMove()\n", "if m.move != nil && m.move.phase == written && m.server.failing {\nm.move = nil\n}\nm.chooseMove()\n"},
	},
	"DecidingFromTheWatch": {
		{"internal/protocol/peers.go", "	if !deleted {", "if deleted {\ndelete(m.peers.seen, l.UID)\n}\nif !deleted {"},
		{lists, "	v := newView(", `if m.ready && m.identity.lease != nil {
			r.Leases = append(r.Leases[:0], *m.identity.lease)
			for uid, o := range m.peers.seen {
				if uid != m.identity.uid() {
					r.Leases = append(r.Leases, *o.lease)
				}
			}
		}
		v := newView(`},
	},
	"TakingAnAbsentBucketAtOnce":              {{orphans, "if m.passed(since + ", "if uid != table.Unknown || m.passed(since + "}},
	"NotWaitingAfterTheTableWasRecreated":     {{orphans, "if m.passed(since + ", "if uid == table.Unknown || m.passed(since + "}},
	"KeepingAnAbsenceTimerAcrossTables":       {{orphans, "key := absence{v.tableUID(), uid}", "key := absence{bucket: uid}"}},
	"ExtendingValidityWithoutReadingTheTable": {{identity, "id.renewed = r.Request.began", "id.renewed = r.Request.began\nid.until = id.renewed.Add(m.cfg.Timing.validity())"}},
	"RejoiningUnderTheSameIdentity": {
		{identity, "table.Holder(v.buckets[i].Lease) != m.cfg.Pod || ", ""},
		{identity, "l.ManagedFields = []metav1.ManagedFieldsEntry{{}}", "l.Spec.HolderIdentity = &m.cfg.Pod"},
	},
	"AdmittingAWarmRange": {{assign, "	a.Warm = own.Union(offered)", "a.Cache = a.Cache.Union(offered)\na.Admit = a.Admit.Union(offered)\na.Warm = own.Union(offered)"}},
	"GivingBeforeTheWarmUpEnds": {
		{give, "mv != nil && mv.phase >= draining", "false"},
		{assign, "a.Cache = own.Minus(mv.ranges)", ""},
	},
	"TakingAPodNameForThePod":      podByName,
	"CountingValidityFromTheReply": {{identity, "id.until = sent.Add", "id.until = m.now.Add"}},
}

var (
	noDrain          = []edit{{give, "case len(busy) == 0:", "case true:"}, {assign, "a.Cache = own.Minus(mv.ranges)", ""}}
	admitBeforeSync  = []edit{{core, "a.Admit.Intersect(health.Synced)", "a.Admit"}}
	noWaitAfterStock = []edit{{guard, "if g.existed && !drainedAndReleased(g.lease) {", "if false {"}}
	evictionsHeard   = []edit{{"internal/cache/shardcache/marker.go", "case m.tombstone != nil:", "case m.tombstone == nil && m.Name != barrierName:\nh.Handler.OnDelete(m)\ncase m.tombstone != nil:"}}
	noDropMarks      = []edit{{"internal/cache/shardcache/intake.go", "case !w.position.seen(cfg.Key.Hash(obj), version):", "default:"}, {keeper, "cached && older(version, e.version)", "cached && older(version, version) && e.bytes > 0"}}
	noExpiry         = []edit{{core, "> 0 && !c.Now().Before(a.until)", "< 0"}, {core, "lapsed := !now.Before(a.Until)\n", "lapsed := a.Until.IsZero()\n"}, {core, "if !next.IsZero() {", "if next.After(now) {"}}
	staleAdmitted    = []edit{{core, "if lapsed || len(health.Stale) > 0 {", "if lapsed {"}}
	exclusionKept    = []edit{
		{source, "	chooser *exclusion.Chooser", "chooser *exclusion.Chooser\nkept exclusion.Selection"},
		{scope, "sent.excluded = s.chooser.ForWatch(ranges, s.limits.budget())", "if s.kept.Size == 0 {\ns.kept = s.chooser.ForWatch(ranges, s.limits.budget())\n}\nsent.excluded = s.kept"},
	}
	elsewhereAbsent = []edit{{borrower, "!v.directory.isAway(name) && ", ""}}
	releaseDeletes  = []edit{{byName, "k.ledger.remove(key)\n\t\tk.withdraw(ctx, key)", `k.inferDeletion(ctx, key, "")`}}
	podByName       = []edit{{restart, " || b.report.PodUID != cfg.PodUID", ""}}
	noProof         = []edit{{progress, ".Minus(p.doubted), Warm", ", Warm"}}
	noParking       = []edit{{parking, "size == 0 || size <= most", "size >= 0"}}
	lateDeath       = []edit{{gaps, "return min(period+max(period, leastDelay), duration)", "return duration"}}
	stockUnowned    = []edit{{gaps, "s.Stock(); active {", "s.Stock(); active && false {"}}
	undecodableOpen = []edit{{core, ".Minus(health.HeldBack)", ""}}
)

var (
	noWaitForOrdinals = []edit{{guards, "_, _, gs.ordinals = splitOrdinal(cfg.Ordinals.Pod)", ""}}
	noFlush           = []edit{{give, "case len(mv.proposal) == 0 || atWork.Empty() ||", "case true ||"}}
	noEarlyRead       = []edit{{orphans, "case m.late(b):", "case false:"}}
)

var unitMutants = map[string]mutant{
	"a death shows late":                        {lateDeath, simulation, "TestStatus/Death", "unsaid"},
	"stock's keys count as unowned":             {stockUnowned, simulation, "TestStatus/Stock", "a false alarm"},
	"one slow renewal is an alarm":              {[]edit{{gaps, "period+max(period, leastDelay)", "period"}}, simulation, "TestStatus/SlowServer", "a false alarm"},
	"an outage is unsaid":                       {[]edit{{status, "m.identity.uid() && cutOff:", "m.identity.uid() && cutOff && false:"}}, simulation, "TestStatus/Outage", "unsaid"},
	"an old death is unsaid":                    {[]edit{{status, "case !seen.advanced &&", "case false &&"}}, simulation, "TestStatus/Newcomer", "still not"},
	"lapsed guards are unsaid":                  {[]edit{{report, "add(gaps.Guards, rows, \"\")", ""}}, simulation, "TestStatus/Guards", "still not"},
	"no wait for ordinals":                      {noWaitForOrdinals, simulation, "TestOrdinalElection/RollsInInAnyOrder", "two owners"},
	"guards taken during the wait for ordinals": {[]edit{{guards, "if m.awaitOrdinals() {", "if m.awaitOrdinals() && false {"}, {guards, "	if m.stockAtWork() {", "if slices.ContainsFunc(gs.all, m.stockHolds) {"}}, simulation, "TestOrdinalElection/RollsInInAnyOrder", "two owners"},
	"lower ordinals taken on trust": {
		[]edit{{ordinals, "count := min(highest, maxOrdinals)", "count := 0"}}, simulation, "TestOrdinalElection/BucketsAreLowered", "two owners",
	},
	"buckets from before a rollback count": {
		[]edit{{ordinals, "held && seen.renewed,", "held,"}}, simulation, "TestOrdinalElection/RollsInAgain", "two owners",
	},
	"a peer counts only once it has renewed": {
		[]edit{{ordinals, "held && ok && peerSet", "live && ok && peerSet"}}, simulation, "TestOrdinalElection/RollsInAgain", "two owners",
	},
	"guard repeats a record": {
		[]edit{{guard, "RenewTime.Unix() >= now.Unix()", "RenewTime.Unix() == now.Unix()"}}, "internal/protocol", "TestGuardNeverRepeats", "written twice",
	},
	"guards do not record the rollout": {
		[]edit{{ordinals, "if !shardedBefore {", "if !shardedBefore || true {"}}, simulation, "TestOrdinalElection/ScalesAsUsual", "still not",
	},
	"no drain":            {noDrain, simulation, "TestRandomFaults$", "two owners"},
	"admit before sync":   {admitBeforeSync, simulation, "TestRandomFaults$", "stale cache"},
	"no expiry":           {noExpiry, simulation, "TestRandomFaults$", "two owners"},
	"expiry by the timer": {[]edit{{core, "> 0 && !c.Now().Before(a.until)", "< 0"}}, simulation, "TestRandomFaults$", "two owners"},
	"no wait after stock": {noWaitAfterStock, simulation, "TestBehaviour/RollsIn", "two owners"},
	"no cancel at expiry": {[]edit{{core, "e.cancel(hashrange.All(), lapse)", ""}}, simulation, "TestRandomFaults$", "two owners"},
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
	"stale cache admitted":             {staleAdmitted, simulation, "TestRandomFaults$", "stale cache"},
	"undecodable object admitted":      {undecodableOpen, simulation, "TestUnhealthyCache", "the listener heard"},
	"timers run in an outage":          {[]edit{{"internal/protocol/contact.go", "c.reach = m.cfg.Timing.period() * 3 / 2", "c.reach = time.Hour"}}, simulation, "TestBehaviour/Outage", "seed"},
	"timers restart after an error":    {[]edit{{identity, "	m.noteContact()\n", "m.noteContact()\nfor _, o := range m.peers.seen {\nif m.server.reason != \"\" || !m.server.logged.IsZero() {\no.changed = m.contact.elapsed\n}\n}\n"}}, simulation, "TestRandomFaultsThatNeverEnd$", "no owner"},
	"unclaimed offer stands":           {[]edit{{proposal, ".deaf = true", ".deaf = false"}}, simulation, "TestEndlessFault/LeaverGives", "still not"},
	"orphan claimed too early":         {[]edit{{take, "claims.Union(m.orphans.due)", "claims.Union(m.orphans.all)"}}, simulation, "TestMoves/TakerThatDies", "still not"},
	"no flush":                         {noFlush, simulation, "TestNoDeletionIsLostInA", "a lost deletion"},
	"no flush for a new taker":         {[]edit{{give, "if mv.phase != proposed && ", "if false && "}}, simulation, "TestNoDeletionIsLostWhenATaker", "a lost deletion"},
	"leaver drops what it has claimed": {[]edit{{take, "accepted = fromOwners.Intersect(t.accepted).Minus(m.orphans.all)", "accepted = nil"}}, simulation, "TestNoDeletionIsLostInA", "a lost deletion"},
	"late owner's rows are not read":   {noEarlyRead, simulation, "TestNoDeletionIsLostOnce", "a lost deletion"},
	"read for every false alarm":       {[]edit{{fitness, ", o.excused)", ", 0)"}}, simulation, "TestMoves/OwnerThatIsOften", "wasted reads"},
	"read after an outage":             {[]edit{{fitness, "max(o.changed, m.contact.resumed)", "o.changed"}}, simulation, "TestMoves/OutageCauses", "wasted reads"},
	"no wait for a rollout's pods":     {[]edit{{orphans, "case m.waitingForStock():", "case false:"}}, simulation, "TestMoves/FirstRollout", "still not: level"},
	"proof waits for a list":           {[]edit{{take, "t.arriving = m.watchedRows(accepted)", ""}}, simulation, "TestSlowServerPauses", "worse than stock"},
	"overdue heir is given up":         {[]edit{{leave, "len(takers) > 0 || m.move", "true || m.move"}}, simulation, "TestMoves/LeaverWaitsForAnOnly", "given up on its heir"},
	"peer's latency is ignored":        {[]edit{{report, "table.MillisOf(m.server.latency())", "0"}}, simulation, "TestMoves/NewcomerOnASlower", "still not"},
	"deleted guard stops work":         {[]edit{{guards, "== nil && joined &&", "== nil && false &&"}}, simulation, "TestBehaviour/DeletedGuard", "a pause"},
	"quota stays full":                 {[]edit{{tidy, "		m.vacate()\n", ""}}, simulation, "TestBehaviour/EndedBuckets", "still not"},
	"no least recovery":                {[]edit{{reasons, "LeaseDuration, leastRecovery)", "LeaseDuration, 0)"}}, simulation, "TestEndlessFault/ShortLease", "rows moved before"},
	"no probation":                     {[]edit{{fitness, "if count == 0 {", "if true {"}}, simulation, "TestEndlessFault/CrashLoop", "a pause"},
	"restored table followed at once":  {[]edit{{assign, ".Minus(h.withheld).Minus(m.room.parked)", ".Minus(m.room.parked)"}}, simulation, "TestEndlessFault/RestoredTable", "two owners"},
	"warm taken for synced": {
		[]edit{{"internal/replica/engine/caches.go", "h.Synced.Intersect(s.Synced)", "h.Synced.Intersect(s.Synced.Union(s.Warm))"}, {core, "is so at once.\n\t\te.update()", ""}}, simulation, "TestRandomFaults$", "stale cache",
	},
	"no drain after a warm-up":          {[]edit{{give, "m.close(\"their takers have read them\")", "m.enter(drained)"}, {assign, "a.Cache = own.Minus(mv.ranges)", ""}}, simulation, "TestRandomFaults$", "two owners"},
	"no warm-up":                        {[]edit{{give, "	toRead := atWork\n", "var toRead hashrange.Set\n"}}, simulation, "TestMoves/KeysWorkOn", "keys paused"},
	"warm-up outlasts the grace period": {[]edit{{leave, "max(limit-drain-write,", "max(time.Hour-drain-write,"}}, simulation, "TestMoves/LeaverWaits", "still not"},
	"work forgotten in a move":          {[]edit{{assign, "m.out.Inherited = old.loadOf(gained)", ""}}, simulation, "TestMoves/WorkIsLevelled", "busy namespaces"},
	"a burst moves rows":                {[]edit{{level, ".Add(m.workPatience()))", ")"}}, simulation, "TestMoves/Burst", "a pause"},
	"old work holds up a scale-out":     {[]edit{{level, "case lv.stuckUntil.IsZero():", "case false:"}}, simulation, "TestScaleOutAmidRisingWork", "still not"},
	"standing aside ends levelling":     {[]edit{{level, " && aside && ", " && aside && false && "}}, simulation, "TestScaleOutAmidRisingWork", "still not"},
	"crash loop keeps its rows":         {[]edit{{restart, "b.report.Restarted && ", "false && "}}, simulation, "TestMoves/CrashLoop", "still not"},
	"read goes on past the limit":       {noParking, simulation, "TestMemoryLimit/FirstPod", "over the limit"},
	"growth goes on past the limit":     {[]edit{{parking, "if used > most {", "if false {"}}, simulation, "TestMemoryLimit/RowsThatGrow", "replicas needed"},
	"no proof":                          {noProof, informer, "TestWarmRangeIsSynced", "Synced()"},
	"proof by any event":                {[]edit{{proof, " && reached(at.resume, p.version)", ""}}, informer, "TestWarmRangeIsSynced", "FAIL"},
	"proof by a rewound version":        {[]edit{{proof, "!reached(version, newest)", "newest == \"\""}}, informer, "TestWarmRangeIsReadAgain/a_restore", "Synced()"},
	"one proof for two wins":            {[]edit{{progress, "ranges.Minus(p.unasked))", "ranges)"}}, informer, "TestProofIsForOneWin", "Synced()"},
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
	"page kept alive":                 {[]edit{{"internal/cache/shardcache/pages.go", "meta.EachListItemWithAlloc", "meta.EachListItem"}}, informer, "TestGivenRange", "still in memory"},
}

var endToEndMutants = map[string]mutant{
	"a death shows late":            {lateDeath, endToEnd, "TestOnCall/SIGKILL", "the status does not name its namespace"},
	"stock's keys count as unowned": {stockUnowned, endToEnd, "TestOnCall/A_rollback", "was being reconciled"},
	"which takes a whole type by its UID": {
		[]edit{{"internal/pure/ownership/ownership.go", "case kind.ByName:", "case false:"}}, endToEnd, "TestWhichNames/uid", "reconciles it",
	},
	"which takes a Namespace for its contents": {
		[]edit{{"internal/plugin/locate.go", `hashrange.At(s.Key.HashKey("", sub.obj.GetName()))`, "hashrange.At(contents)"}}, endToEnd, "TestWhichNames/namespace", "reconciles it",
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
		[]edit{{guards, "if m.awaitOrdinals() {", "gs.ordinals = gs.ordinals && m.cfg.Ordinals.Pod[len(m.cfg.Ordinals.Pod)-1] != '1'\nif m.awaitOrdinals() {"}},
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
		[]edit{{"internal/replica/informer.go", "return r.Readers.Enabled() ||", "return true ||"}}, endToEnd, "TestReadThroughGivesNoSecondOwner", "was reconciled",
	},
	"no flush": {noFlush, endToEnd, "TestNoDeletionIsLost", "FAIL"},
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
