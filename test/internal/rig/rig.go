// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package rig runs a real control plane and real replicas on loopback, for the
// tests, the demos and the benchmarks. It never reads an ambient kubeconfig.
package rig

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// T is the part of testing.TB that the rig needs. The demos have their own.
type T interface {
	Context() context.Context
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Check stops t if err is set.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// patience is how long Eventually waits. It is no target: those are in benchmarks.
const patience = 3 * time.Minute

// Eventually waits until check returns nil.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	EventuallyWithin(t, patience, what, check)
}

// EventuallyWithin is Eventually for work that takes longer.
func EventuallyWithin(t T, limit time.Duration, what string, check func() error) {
	t.Helper()
	for began := time.Now(); ; {
		err := check()
		if err == nil {
			return
		}
		if time.Since(began) > limit {
			t.Fatalf("timed out waiting until %s: %v", what, err)
		}
		Sleep(t, min(50*time.Millisecond+time.Since(began)/20, 500*time.Millisecond))
	}
}

// Sleep lets time pass, where that is the fault or the measurement.
func Sleep(t T, d time.Duration) {
	t.Helper()
	select {
	case <-time.After(d):
	case <-t.Context().Done():
		t.Fatalf("interrupted")
	}
}

// Root returns the top folder of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Output runs a command in dir, and returns its standard output.
func Output(ctx context.Context, dir string, env []string, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// Tool returns a program that hack/tool.sh installs.
func Tool(t T, name string) string {
	t.Helper()
	program, err := Output(t.Context(), Root(), nil, filepath.Join(Root(), "hack", "tool.sh"), name)
	Check(t, err)
	return program
}

// programs has a build for each name. One that is under way must not hold
// up the start of another program, which a test may be timing.
var programs = struct {
	sync.Mutex
	builds map[string]func() (string, error)
}{builds: map[string]func() (string, error){}}

// Build builds a main package once per process, and returns the program. The
// module is a folder of the repository, or an absolute path.
// Programs are kept in $KNSHARD_BIN or bin/, so that an unchanged one is not linked again.
func Build(t T, module, pkg, name string, flags ...string) string {
	t.Helper()
	path := filepath.Join(cmp.Or(os.Getenv("KNSHARD_BIN"), filepath.Join(Root(), "bin")), name)
	if !filepath.IsAbs(module) {
		module = filepath.Join(Root(), module)
	}
	programs.Lock()
	build, begun := programs.builds[name]
	if !begun {
		build = sync.OnceValues(func() (string, error) {
			return Output(context.Background(), module, nil, "go", slices.Concat([]string{"build", "-o", path}, flags, []string{pkg})...)
		})
		programs.builds[name] = build
	}
	programs.Unlock()
	_, err := build()
	Check(t, err)
	return path
}

// leash writes a script that runs program, records its process id in dir, and
// kills it if this process dies without cleaning up.
func leash(t T, dir, program string) string {
	t.Helper()
	name := filepath.Base(program)
	quote := func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	script := fmt.Sprintf(`#!/bin/sh
echo $$ >%s
(while kill -0 $$; do kill -0 %d || kill -9 $$; sleep 1; done) >/dev/null 2>&1 &
exec %s "$@"
`, quote(filepath.Join(dir, name+".pid")), os.Getpid(), quote(program))
	path := filepath.Join(dir, name+".sh")
	// A process forked while the file is open for writing would make it busy to execute.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	Check(t, os.WriteFile(path, []byte(script), 0o700))
	return path
}

// FreePort returns a loopback port that was free a moment ago.
func FreePort(t T) string {
	t.Helper()
	l, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Check(t, err)
	defer l.Close()
	// A closed connection lingers on the port for a minute. The kernel then picks it for nobody else, but lets a listener ask for it.
	client, err := (&net.Dialer{}).DialContext(t.Context(), "tcp", l.Addr().String())
	Check(t, err)
	defer client.Close()
	server, err := l.Accept()
	Check(t, err)
	Check(t, server.Close())
	_, port, _ := net.SplitHostPort(l.Addr().String())
	return port
}

// Get fetches a URL on loopback.
func Get(ctx context.Context, url string) (status int, body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	return resp.StatusCode, body, err
}

// Parallel calls do for 0 to n-1, a few at a time.
func Parallel(t T, n int, do func(i int) error) {
	t.Helper()
	g, ctx := errgroup.WithContext(t.Context())
	g.SetLimit(8)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		g.Go(func() error { return do(i) })
	}
	Check(t, errors.Join(g.Wait(), t.Context().Err()))
}
