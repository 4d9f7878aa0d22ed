// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package mutants

const (
	intake     = "internal/cache/shardcache/intake.go"
	presence   = "internal/cache/shardcache/presence.go"
	pager      = "internal/cache/paging/paging.go"
	cacheFlush = "internal/cache/shardcache/flush.go"
	overtaken  = "internal/cache/shardcache/overtaken.go"
	queueFlush = "internal/replica/backlog/flush.go"
	agreement  = "injection/informers/factory/fake"
)

var (
	noEarlyWatch = []edit{{intake, "f.keeper.begin(r, d.since)", ""}}
	silentStall  = []edit{{reasons, "if !m.passed(m.holding.pendingFrom+", "if m.holding.progress.Err == nil || !m.passed(m.holding.pendingFrom+"}}
)

// cacheMutants are about long reads, informers that come and go, deletions, and the memory limit.
var cacheMutants = map[string]mutant{
	"no watch beside a long read":  {noEarlyWatch, informer, "TestWatchFollowsALongRead", "no such request"},
	"a real read outlasts history": {noEarlyWatch, endToEnd, "TestReadThatOutlasts/a_gain$", "timed out"},
	"half-read range taken for read": {
		[]edit{{position, "NewSet(known...).Minus(p.partial)", "NewSet(known...)"}}, informer, "TestHalfReadRangeIsReadAgain", "3 lists, want 4",
	},
	"watch resumes from the last page": {
		[]edit{{pager, "cmp.Or(version, listMeta.GetResourceVersion())", "listMeta.GetResourceVersion()"}}, informer, "TestReadGoesOn", "FAIL",
	},
	"early deletion unheard": {[]edit{{keeper, "k.introduce(ctx, event.Object, hashrange.At(hash))", ""}}, informer, "TestDeletionAhead", "the handler heard"},
	"early watch after a restore": {
		[]edit{{keeper, "len(k.ledger.keys(ahead)) == 0", "len(k.ledger.keys(ahead)) >= 0"}}, informer, "TestEventsAfterARestore", "the watch is from",
	},
	"synced behind a failing watch": {[]edit{{watcher, "!= nil && !w.behind()\n}", "!= nil\n}"}}, informer, "TestFailuresAreReported", "Synced()"},
	"late informer syncs without a range": {
		[]edit{{progress, "p.unread = p.unread.Union(p.doubted)\n", ""}}, informer, "TestLateInformer", "it has synced without",
	},
	"brief NotFound taken for absence": {[]edit{{presence, "!p.wasServed || ", "true || "}}, informer, "TestBriefNotFound", "a false NotFound"},
	"NotFound excuses a full cache":    {[]edit{{presence, " || !empty && !p.sink.cfg.Optional", ""}}, informer, "TestDeletedCRD", "Active is"},
	"share listed before it is read":   {[]edit{{lookups, "l.borrower.forShare(r)", ""}}, informer, "TestListOfTheShare", "a partial List"},
	"one NotFound lasts":               {[]edit{{presence, "p.progress.setServed(true)", ""}}, informer, "TestNotFoundForALoan", "would not wait"},
	"failed transform taken for absence": {
		[]edit{{sink, "s.reject(ctx, deleted, obj, place, err)", ""}}, informer, "TestObjectThatTheTransform", "is not shown",
	},
	"barrier needs ordered informers": {
		[]edit{{"internal/cache/shardcache/outlet.go", "case !inOrder():", "case false:"}},
		agreement, "TestAgreesWithStock/InOrderInformers$/events", "timed out",
	},
	"flush ahead of the watch": {[]edit{{cacheFlush, `if asked.version != "" &&`, "if false &&"}}, informer, "TestFlushWaitsForTheWatch", "done: true"},
	"flush ahead of a handler": {[]edit{{cacheFlush, "if moved == nil {", "if true {"}}, informer, "TestFlushWaitsForEachHandler", "done: true"},
	"flush by a read":          {[]edit{{cacheFlush, "position.followed(", "position.since("}}, informer, "TestFlushDoesNotTake", "done: true"},
	"flush by a busy watch": {
		[]edit{{intake, "from == f.watcher.position.resume", "true"}}, informer, "TestFlushWithNoBookmarks", "done: true",
	},
	"second read skips the watch": {
		[]edit{{position, "p.reread = append(p.reread, lead{watched", "p.ahead = append(p.ahead, lead{watched"}}, informer, "TestSecondReadSkips", "the handler heard",
	},
	"object comes back after its tombstone": {[]edit{{keeper, "if k.wasInferred(", "if false && k.wasInferred("}}, informer, "TestObjectWithATombstone", "the handler heard"},
	"inferred deletion heard twice":         {[]edit{{overtaken, "return i >= 0\n", "return false\n"}}, informer, "TestSecondReadSkips", "the handler heard"},
	"gain by name skips the watch":          {[]edit{{byName, "next.resume = k.position.resume", ""}}, informer, "TestAnotherGainSkips", "has jumped"},
	"large range read twice":                {[]edit{{proof, " || f.sink.ledger.bytes.Load() >= tinyRead", ""}}, informer, "TestLargeRangeIsProved", "3 lists"},
	"proof waits for a spent watch": {
		[]edit{{intake, "w.stream.target == nextBookmark", "false"}}, informer, "TestExpectedProof", "watches, the last",
	},
	"bookmark is kept back":  {[]edit{{watcher, "w.position.stepBack()", ""}}, informer, "TestExpectedProofWatches", "the watch is from"},
	"flush with no sentinel": {[]edit{{queueFlush, "b.queue.Len() > 0", "false"}}, controllers, "TestFlushFindsADeletionAtTheEnd", "has ended before"},
	"flush behind a long queue": {
		[]edit{{"internal/replica/backlog/backlog.go", "len(b.flushes) > 0", "false"}}, controllers, "TestFlushFindsADeletionAtTheEnd", "not ended in time",
	},
	"flush misses a running key": {
		[]edit{{queueFlush, "b.running.Union(b.failed)", "b.failed"}}, controllers, "TestFlushFindsADeletionDuring", "has ended before",
	},
	"flush misses a retry": {[]edit{{queueFlush, "b.running.Union(b.failed)", "b.running"}}, controllers, "TestFlushWaitsForARetry", "has ended before"},
	"flush misses the backlog": {
		[]edit{{queueFlush, "b.hurry(f, maps.Keys(b.waiting))", ""}}, controllers, "TestFlushFindsADeletionInTheBacklog", "has ended before",
	},
	"flush misses a skipped key": {
		[]edit{{queueFlush, "b.hurry(f, slices.Values(names))", ""}}, controllers, "TestDeletionInAWarmRange", "has ended before",
	},
	"silent stall is kept":    {silentStall, simulation, "TestBehaviour/SyncThatHangs", "still not"},
	"long read is given away": {[]edit{{give, "		toRead = mv.ranges\n", "toRead = nil\n"}}, simulation, "TestBehaviour/ReadOfMany", "still not"},
	"no margin for keeping":   {[]edit{{parking, "max(toKeep-borrowed, 1)", "max(min(toRead, toKeep)-borrowed, 1)"}}, simulation, "TestMemoryLimit/NearlyFull", "a pause"},
	"stopped informer counts": {[]edit{{"internal/replica/informer.go", "r.Engine.RemoveCache(stopped.Informer)", ""}}, endToEnd, "TestInformersAtAnyTime", "timed out"},
	"ready with no room": {
		[]edit{{"internal/replica/member.go", "return false, nil", "return true, nil"}}, endToEnd, "TestPodWithNoRoom", "it is ready, or has joined",
	},
}
