// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package mutants

const demand = "internal/pure/demand"

// operatingMutants are about what people and autoscalers are told.
var operatingMutants = map[string]mutant{
	"no gap between the marks": {[]edit{{demand + "/demand.go", "0.7, 0.6", "0.7, 0.7"}}, demand, "TestFollowingIt", "rose: true, fell: true"},
	"one namespace calls for replicas": {
		[]edit{{demand + "/demand.go", "heaviest > large", "false"}}, endToEnd, "TestWhatMakesMore", "wanted for one namespace",
	},
	"rate limit is no strain": {
		[]edit{{"internal/replica/clients.go", "t.limit.charge(t.replica.Engine, resource)", ""}}, endToEnd, "TestWhatMakesMore", "calls for no replica",
	},
	"pods' clocks are trusted": {
		[]edit{{"internal/plugin/times.go", "skew := report.Ahead()", "skew := 0 * report.Ahead()"}}, "internal/plugin", "TestStatusSays", "No replica is running",
	},
	"whole types are not sized": {[]edit{{"internal/plugin/tally.go", "whole += c.total.Bytes", ""}}, "internal/plugin", "TestPlanAdvises", "the plan (-want +got)"},
}
