// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package mutants

const (
	route      = "internal/cache/shardcache/route.go"
	chart      = "internal/cache/shardcache/chart.go"
	watcher    = "internal/cache/shardcache/watcher.go"
	namespaces = "internal/protocol/namespaces.go"
	exclusion  = "internal/cache/exclusion"
)

var eventsNameNothing = []edit{{watcher, "w.source.cfg.Names.Note(namespace)", "_ = namespace"}}

// namespaceMutants are about reads through namespaces' paths, and keys that are Namespaces.
var namespaceMutants = map[string]mutant{
	"blank is watched from the read": {
		[]edit{{"internal/cache/shardcache/reads.go", "r.route.blank.version}", "version}"}}, informer, "TestRoute", "FAIL",
	},
	"blank is swept":        {[]edit{{keeper, "e.In(listed.ranges) && e.read", "e.In(r.ranges) && e.read"}}, informer, "TestRouteFinds", "the handler heard"},
	"route for a held gain": {[]edit{{route, "!f.progress.areWarm(ranges) || ", ""}}, informer, "TestScanWhere", "took the path"},
	"route fails for ever":  {[]edit{{intake, `f.watcher.chart.scanned = ""`, ""}}, informer, "TestScanWhere", "took the path"},
	"chart spans a gap":     {[]edit{{chart, " || !reached(c.through, version) {", " {"}}, informer, "TestChart", "complete at"},
	"events name nothing":   {eventsNameNothing, informer, "TestRouteKnows", "took the path"},
	"a real orphan is lost": {eventsNameNothing, endToEnd, "TestSmallGainIsRead", "no cache has"},
	"deleted name is forgotten": {
		[]edit{{exclusion + "/names.go", "n.retired[namespace] = e.hash", "_ = e"}}, exclusion, "TestNamesAreKept", "generation 0 has",
	},
	"divided with no drain": {
		[]edit{{reasons, `m.begin(dividing, clusterScoped, "")`, "m.writeTable(m.withNamespaceKeys(m.view.table), nil)"}}, simulation, "TestNamespaceKeys", "two owners",
	},
	"divided keys come back in doubt": {
		[]edit{{reasons, "mv.phase == written && !m.inDoubt():", "mv.phase == written:"}}, simulation, "TestNamespaceKeys/LateWrite", "two owners",
	},
	"key placed before it was divided": {
		[]edit{{"internal/replica/engine/ticket.go", "clusterScoped && slices.Contains(e.NamespaceKeys()", "false && slices.Contains(e.NamespaceKeys()"}}, simulation, "TestNamespaceKeys/Running", "two owners",
	},
	"divided keys are not enqueued": {[]edit{{core, "		e.admit(&admission{})\n", ""}}, simulation, "TestNamespaceKeys/EveryReplica", "not told"},
	"deletion is lost as keys are divided": {
		[]edit{{"internal/replica/engine/ticket.go", "s.undivided.Insert(key.Name)", ""}}, simulation, "TestKeyThatCameUp", "the listener heard",
	},
	"divided beside the release": {
		[]edit{{namespaces, " && !slices.ContainsFunc(m.view.buckets, unready)", " && unready != nil"}}, simulation, "TestNamespaceKeys/Running", "is not ready to",
	},
	"placed by name whatever the table": {
		[]edit{{"internal/replica/keys.go", "slices.Contains(r.Engine.NamespaceKeys(), c.Name)", `slices.Contains([]string{"namespaces"}, c.Name)`}},
		endToEnd, "TestNamespacesAreDivided", "two owners",
	},
	"age is taken for load": {
		[]edit{{"internal/protocol/trend.go", "move.Gap < reports*change", "move.Gap < -reports*change"}}, simulation, "TestEvenChange", "needless moves",
	},
	"bystanders list": {[]edit{{"internal/protocol/peers.go", "if m.canIgnore(l, deleted) {", "if false {"}}, simulation, "TestBehaviour/Bystanders", "no more lists"},
}
