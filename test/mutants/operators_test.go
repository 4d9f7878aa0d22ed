// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package mutants

const (
	term           = "internal/replica/engine/term.go"
	dividing       = "ctrlshard/internal/controllers"
	operatorCaches = "ctrlshard/internal/caches"

	operatorMoves = "TestOperatorThroughAJoin/newest"
	operatorReads = "TestOperatorReadsAsStockDoes/newest"
)

// operatorMutants are about ctrlshard, and what the core has for it.
var operatorMutants = map[string]mutant{
	"term outlasts the lease": {[]edit{{term, "t.lose(lapse)", ""}}, simulation, "TestTerm", "want"},
	"term begins before sync": {[]edit{{term, "if admitted.Has(t.hash) {", "if t.engine.assignment.Admit.Has(t.hash) {"}}, simulation, "TestTerm", "before the caches"},
	"dividing ends the term": {
		[]edit{{"internal/protocol/assign.go", "mv.isClosed() && mv.reason == dividing", "false && mv.reason == dividing"}}, simulation, "TestNamespaceKeys/LeaderStays", "the term has ended",
	},
	"drain does not wait": {
		[]edit{{dividing + "/divided.go", "defer ticket.Leave(false)", "ticket.Leave(false)"}}, dividing, "TestReconcileIsCancelled", "a drain would wait",
	},
	"timed reconcile is not cancelled": {
		[]edit{{dividing + "/divided.go", "func() { cancel(context.Cause(admitted)) }", "func() { _ = cancel }"}}, dividing, "TestReconcileIsCancelled", "it reconciled",
	},
	"request for a later gain is lost": {[]edit{{dividing + "/queue.go", "d.ledger.remember(r)", ""}}, dividing, "TestRequestWaits", "it reconciled"},

	"two leaders in a stop": {[]edit{{"ctrlshard/leader.go", "l.running.Wait()", ""}}, endToEnd, "TestOperatorsLeaderExits", "overlapped"},
	"stock is not kept out": {
		[]edit{{"ctrlshard/election.go", "Guards: []string{o.LeaderElectionID}, ", ""}}, endToEnd, "TestOperatorRollsFromStock", "overlapped",
	},
	"undivided beside divided": {[]edit{{"internal/protocol/program.go", "return p.clashes(b) || ", "return "}}, "internal/protocol", "TestProgramsClash", "beside"},
	"deletion is not flushed": {
		[]edit{{dividing + "/listener.go", "l.ledger.isPaid(owed) || ", "true || "}}, endToEnd, "TestOperatorLosesNoDeletion/oldest", "were deleted",
	},
	"gain is not replayed":       {[]edit{{dividing + "/listener.go", "l.watches.replay(gained)", ""}}, endToEnd, operatorMoves, "timed out"},
	"foreign handler has a part": {[]edit{{operatorCaches + "/informer.go", "if i.sharded != nil {", "if false {"}}, endToEnd, operatorMoves, "timed out"},
	"API reader is not followed": {[]edit{{operatorCaches + "/caches.go", "following.Wrap(c.replica.Following)", ""}}, endToEnd, operatorReads, "api-reader"},
	"map function's key is lost": {[]edit{{dividing + "/watches.go", "return c.owned && ", "return false && "}}, endToEnd, operatorReads, "peers:"},
	"leader reads a stale cache": {
		[]edit{{operatorCaches + "/cache.go", "len(stale) > 0", "len(stale) < 0"}}, endToEnd, "TestOperatorsLeaderReconcilesNothing", "cannot catch up",
	},
	"failed List is empty": {
		[]edit{{"internal/cache/readers/call.go", "if c.err != nil {", "if false {"}}, endToEnd, "TestOperatorsListFails", "a List has returned",
	},
	"channel's key is lost": {
		[]edit{{dividing + "/listener.go", "r, ok := decode[Request](request)", "r, ok := decode[Request](request[:0])"}}, endToEnd, "TestOperatorsChannels", "kick",
	},
	"a read passes for the watch": {
		[]edit{{operatorCaches + "/writes.go", "w.tell(w.informer.CatchUp(ctx, version))", "w.tell(version)"}}, endToEnd, "TestOperatorReadsItsWrites/by_namespace", "a stale read",
	},
	"write with no event blocks": {
		[]edit{{operatorCaches + "/writes.go", "w.tell(w.catchUpAll(ctx))", ""}}, endToEnd, "TestOperatorReadsItsWrites/by_namespace", "deadline exceeded",
	},
}
