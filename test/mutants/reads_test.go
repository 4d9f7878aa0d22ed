// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package mutants

const (
	readerTable = "internal/cache/readers/table.go"
	controllers = "internal/adapter/controllers"

	atRandom    = "TestReadsAtRandom"
	realReaders = "TestReadsAnswerAsUnderStockAndTheirChangesArrive/gate_on/"
)

// readMutants break what a replica borrows.
var readMutants = map[string]mutant{
	"no loan for what is in the share": {[]edit{{borrower, "covers(v.share, scope) && r.Passing()", "covers(v.share, scope)"}}, informer, atRandom, "a lost change"},
	"answer before the read has ended": {
		[]edit{{borrower, "return covers(v.complete, scope) && !b.lags", "return !b.lags"}}, informer, atRandom, "wrong answer",
	},
	"answer older than the admission": {[]edit{{borrower, "return touches(v.lagging, scope) &&", "return false && touches(v.lagging, scope) &&"}}, informer, atRandom, "wrong answer"},
	"borrowed range never watched":    {[]edit{{"internal/cache/shardcache/watcher.go", "len(w.position.waiting) > 0 &&", "false &&"}}, informer, atRandom, "a stale object"},
	"page overrides an event in a watched range": {
		[]edit{{keeper, "if !r.isOvertaken(keyOf(obj), obj.GetResourceVersion()) {", "if true {"}}, informer, atRandom, "wrong answer",
	},
	"object created during a read is swept": {[]edit{{keeper, " && r.overtaken[key] <= at", " && at > 0"}}, informer, atRandom, "a false deletion"},
	"borrowed name evicted":                 {[]edit{{sink, " || h.byName && ls.hasName(key)", ""}}, informer, atRandom, "seed"},
	"loan never returned":                   {[]edit{{readerTable, "r.holdings.trim()", ""}}, informer, atRandom, "still borrowed"},
	"loan returned while its key is idle":   {[]edit{{readerTable, "if k.empty() ||", "if true || k.empty() ||"}}, informer, "TestLoanLasts", "the cache has"},
	"failed loan taken for not found": {
		[]edit{{borrower, `in %s: %s", b.cfg.Name, scope, err.Error())`, `in %s: %w", b.cfg.Name, scope, err)`}}, informer, "TestGetReturnsTheCause", "and not NotFound",
	},
	"List gives a part": {[]edit{{borrower, "\t\tb.failures.lists.Add(1)", "return b.views.Load()"}}, informer, "TestGetReturnsTheCause", "want 1 and 3"},
	"gained range unwatched": {
		[]edit{{feed, "f.reads.beginShare(", "position.narrow(hashrange.All().Minus(missing))\nf.reads.beginShare("}}, informer, "TestSystemNamespaceIsWatched", "want the object",
	},
	"label taken for a walk": {
		[]edit{{"internal/cache/readers/reader.go", "return r.registry.background, Everything", "return r, Cached"}}, informer, "TestGoroutineThatAHandlerStarts", "want all",
	},
	"borrowed object reconciled under the UID key": {
		[]edit{{lookups, "case exists && v.share.Has(", "case exists || exists && v.share.Has("}}, informer, "TestOwnKeyIsNever", "another replica reconciles",
	},
	"borrowed bytes not counted": {
		[]edit{{parking, "max(toRead-borrowed, 1), max(toKeep-borrowed, 1)", "toRead, toKeep"}}, simulation, "TestMemoryLimit/WhatIsBorrowed", "over the limit",
	},
	"pinned key levelled away": {[]edit{{reasons, ".Minus(m.replica.Pinned())", ""}}, simulation, "TestBehaviour/PinnedKeys", "a pinned key has moved"},
	"leader's part not drained": {
		[]edit{{controllers + "/leased.go", "l.gate.Everywhere && lead != nil", "false && lead != nil"}}, controllers, "TestObserverRunsEverywhere", "would not wait",
	},
	"run-time controller levelled away": {
		[]edit{{"internal/replica/engine/share.go", "if !e.pinned.Has(hash) {", "if false {"}}, endToEnd, "TestControllerStartedAtRunTime", "on a second replica",
	},
	"observer leads everywhere": {
		[]edit{{controllers + "/leased.go", "return lead(key, p.Hash)", "return lead(key, p.Hash) || true"}}, controllers, "TestObserverRunsEverywhere", "the reconciler heard",
	},
	"client's read not followed": {
		[]edit{{"internal/replica/clients.go", "t.follow(req, resource, scope)", "_, _ = resource, scope"}}, endToEnd, realReaders + "^client$", "the referrer of",
	},
	"tracker's reference not followed": {
		[]edit{{"internal/replica/informers.go", "i.Source.Kind == kind.Kind", "false"}}, endToEnd, realReaders + "^tracker$", "the referrer of",
	},
}
