// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package version

import (
	"runtime/debug"
	"testing"
)

func TestOf(t *testing.T) {
	const adopter, example = "mod\texample.com/app\tv2.0.0\t\n", "mod\t" + module + "/examples/tekton\t"
	const required, folder = "dep\t" + module + "\tv0.3.0\t\n", "=>\t../..\t(devel)\t\n"
	const commit = "v0.0.0-20260101000000-0123456789ab"
	for name, tc := range map[string]struct{ build, knshard, program string }{
		"the plugin":          {"mod\t" + module + "\tv0.3.0\t\n", "v0.3.0", "v0.3.0"},
		"an adopter":          {adopter + required, "v0.3.0", "v2.0.0"},
		"a fork":              {adopter + required + "=>\texample.com/fork\tv0.3.1\t\n", "v0.3.1", "v2.0.0"},
		"a folder":            {adopter + required + folder, devel, "v2.0.0"},
		"an example":          {example + commit + "\t\n" + required + folder, commit, commit},
		"outside of checkout": {example + devel + "\t\n" + required + folder, devel, devel},
	} {
		build, err := debug.ParseBuildInfo(tc.build)
		if err != nil {
			t.Fatal(err)
		}
		if got := of(build); got.Knshard != tc.knshard || got.Program != tc.program {
			t.Errorf("%s: got %+v, want %s and %s", name, got, tc.knshard, tc.program)
		}
	}
}
