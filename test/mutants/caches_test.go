// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package mutants

const (
	intake    = "internal/cache/shardcache/intake.go"
	presence  = "internal/cache/shardcache/presence.go"
	pager     = "internal/cache/paging/paging.go"
	agreement = "injection/informers/factory/fake"
)

var (
	noEarlyWatch = []edit{{intake, "f.keeper.begin(r, d.since)", ""}}
	silentStall  = []edit{{reasons, "if !m.passed(m.holding.pendingFrom+", "if m.holding.progress.Err == nil || !m.passed(m.holding.pendingFrom+"}}
)

// cacheMutants are about long reads, informers that come and go, and the memory limit.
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
	"synced behind a failing watch": {[]edit{{"internal/cache/shardcache/watcher.go", "!= nil && !w.behind()\n}", "!= nil\n}"}}, informer, "TestFailuresAreReported", "Synced()"},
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
		[]edit{{"internal/cache/shardcache/outlet.go", "Enabled(features.InOrderInformers):", "Enabled(features.InOrderInformers) && false:"}},
		agreement, "TestAgreesWithStock/InOrderInformers$/events", "timed out",
	},
	"silent stall is kept":    {silentStall, simulation, "TestBehaviour/SyncThatHangs", "still not"},
	"long read is given away": {[]edit{{give, "		toRead = mv.ranges\n", "toRead = nil\n"}}, simulation, "TestBehaviour/ReadOfMany", "still not"},
	"no margin for keeping":   {[]edit{{parking, "max(limit.ToKeep-borrowed, 1)", "max(limit.ToRead-borrowed, 1)"}}, simulation, "TestMemoryLimit/NearlyFull", "a pause"},
	"stopped informer counts": {[]edit{{"internal/replica/informer.go", "r.Engine.RemoveCache(stopped.Informer)", ""}}, endToEnd, "TestInformersAtAnyTime", "timed out"},
	"ready with no room": {
		[]edit{{"internal/replica/member.go", "return false, nil", "return true, nil"}}, endToEnd, "TestPodWithNoRoom", "it is ready, or has joined",
	},
}
