// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package tekton

import (
	"fmt"
	"maps"
	"regexp"
)

// ends is how each shape of run ends under stock Tekton. A nested run's descendants are named after it.
var ends = map[string]Outcome{
	"sequential-N":          {Reason: "Succeeded", TaskRuns: 2, Pods: 2},
	"matrix-N":              {Reason: "Succeeded", TaskRuns: 4, Pods: 4},
	"finally-N":             {Reason: "Failed", TaskRuns: 2, Pods: 2},
	"cancelled-N":           {Reason: "Cancelled", TaskRuns: 2, Pods: 2},
	"retries-N":             {Reason: "Succeeded", TaskRuns: 1, Pods: 3},
	"custom-N":              {Reason: "Succeeded", TaskRuns: 1, Pods: 1, OtherRuns: 1},
	"nested-N":              {Reason: "Succeeded", TaskRuns: 1, Pods: 1, OtherRuns: 1},
	"nested-N-middle":       {Reason: "Succeeded", OtherRuns: 1},
	"nested-N-middle-inner": {Reason: "Succeeded", TaskRuns: 1, Pods: 1},
}

// Unexpected describes each run that ended in another way, and each shape that never ran.
func Unexpected(outcomes map[string]Outcome) (wrong []string) {
	number, missing := regexp.MustCompile(`\d+`), maps.Clone(ends)
	for name, got := range outcomes {
		shape := number.ReplaceAllString(name, "N")
		if delete(missing, shape); got != ends[shape] {
			wrong = append(wrong, fmt.Sprintf("%s ended as %+v, and not as %+v", name, got, ends[shape]))
		}
	}
	for shape := range missing {
		wrong = append(wrong, "no run is named like "+shape)
	}
	return wrong
}
