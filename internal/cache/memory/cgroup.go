// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package memory

import (
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Root is where /proc and /sys are found. Tests replace it before any Limit is made.
var Root = os.DirFS("/")

// unlimited is below what cgroup v1 states in place of no limit.
const unlimited = math.MaxInt64 / 2

// cgroupLimit returns the lowest limit of the process's cgroup and its ancestors, in both
// versions, or 0. A container may see its own at the root, whatever path /proc gives.
func cgroupLimit(root fs.FS) int64 {
	limit := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, dir, _ := strings.Cut(rest, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			mount = "sys/fs/cgroup/memory"
			file = "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		for dir = path.Clean("/" + dir); ; dir = path.Dir(dir) {
			text, _ := fs.ReadFile(root, path.Join(mount, dir, file))
			if n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
				limit = min(limit, n)
			}
			if dir == "/" {
				break
			}
		}
	}
	if limit > unlimited {
		return 0
	}
	return limit
}
