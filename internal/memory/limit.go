// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package memory finds the process's memory limit, and says how much of it is
// left for the sharded caches.
//
// The limit is spent like this, from the top:
//
//	the reserve   for the program's code and the kernel, which Go does not count
//	a seventh     of the rest, for garbage and for the pages of a read
//	other         live heap that is not in a sharded cache, as measured
//	the capacity  what remains
package memory

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Limit is a process's memory limit in bytes, or 0 for none.
type Limit int64

// Enforce returns the lower of GOMEMLIMIT and the cgroup's limit, and has the
// collector keep the process within it. Left alone, that lets the heap double.
var Enforce = sync.OnceValue(func() Limit {
	limit := lowest(debug.SetMemoryLimit(-1), os.DirFS("/"))
	if limit > 0 {
		debug.SetMemoryLimit(limit.managed())
	}
	return limit
})

// unlimited is below what the runtime and cgroup v1 state in place of no limit.
const unlimited = math.MaxInt64 / 2

// leastGoLimit is less than any controller needs. A GOMEMLIMIT below it has lost
// its unit, which under stock knative only keeps the collector busy.
const leastGoLimit = 16 << 20

// lowest looks at the process's cgroup and its ancestors, in both versions. A
// container may see its own at the root, whatever path /proc gives.
func lowest(goLimit int64, root fs.FS) Limit {
	limit := goLimit
	if limit < leastGoLimit {
		limit = math.MaxInt64
	}
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, dir, _ := strings.Cut(rest, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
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
	return Limit(limit)
}

// managed is the limit less the reserve: what the Go runtime may use.
func (l Limit) managed() int64 {
	return int64(l - min(l/4, max(l/10, 64<<20)))
}

// live is how much of the heap may be in use.
func (l Limit) live() int64 {
	return l.managed() / 7 * 6
}

// PageBytes is the most that one page of a read may be on the wire, or 0 for
// any size. A page is held several times over while it is decoded.
func (l Limit) PageBytes() int64 {
	return l.managed() / 40
}
