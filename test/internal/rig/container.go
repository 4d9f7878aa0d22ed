// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"os"
	"path/filepath"
	"strconv"
)

// Container is the files by which a replica knows its container's memory limit. Nothing enforces that.
type Container struct {
	t   T
	dir string
	// Arg puts a sample replica in it.
	Arg string
}

// NewContainer returns one with a limit in bytes.
func NewContainer(t T, limit int64) *Container {
	t.Helper()
	c := &Container{t: t, dir: t.TempDir()}
	c.Arg = "--container=" + c.dir
	c.write("proc/self/cgroup", "0::/")
	c.Resize(limit)
	return c
}

// Resize changes the limit in place.
func (c *Container) Resize(limit int64) {
	c.t.Helper()
	c.write("sys/fs/cgroup/memory.max", strconv.FormatInt(limit, 10))
}

// write lets nobody see half a file.
func (c *Container) write(name, line string) {
	c.t.Helper()
	path := filepath.Join(c.dir, name)
	Check(c.t, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(c.t, os.WriteFile(path+".new", []byte(line+"\n"), 0o600))
	Check(c.t, os.Rename(path+".new", path))
}
