// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command demo scales a sharded controller on a control plane of its own. With
// the argument "tekton" it does so with Tekton Pipelines.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
)

func main() {
	demo := sampleDemo
	switch args := os.Args[1:]; {
	case slices.Equal(args, []string{"tekton"}):
		demo = tektonDemo
	case len(args) > 0:
		fmt.Fprintln(os.Stderr, "usage: demo [tekton]")
		os.Exit(2)
	}

	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	ctx, cancel := context.WithCancel(interrupted)
	s := &show{ctx: ctx, interrupted: interrupted}
	s.run(func() { demo(s) })
	cancel()
	for _, cleanUp := range slices.Backward(s.cleanUps) {
		s.run(cleanUp)
	}
	status := 0
	if interrupted.Err() != nil {
		fmt.Println("Interrupted. Everything that the demo started is stopped.")
		status = 130
	} else if s.failed {
		status = 1
	}
	stop()
	os.Exit(status)
}

// show is a rig.T for people to watch.
type show struct {
	ctx, interrupted context.Context
	cleanUps         []func()
	failed           bool
}

// run runs f in a goroutine that Fatalf can end.
func (*show) run(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

func (s *show) Context() context.Context { return s.ctx }
func (*show) Helper()                    {}
func (s *show) Failed() bool             { return s.failed }
func (s *show) Cleanup(f func())         { s.cleanUps = append(s.cleanUps, f) }

func (*show) Logf(format string, args ...any) {
	fmt.Printf(format+"\n", args...)
}

func (s *show) Fatalf(format string, args ...any) {
	if s.interrupted.Err() == nil {
		s.failed = true
		fmt.Fprintf(os.Stderr, "The demo failed: "+format+"\n", args...)
	}
	runtime.Goexit()
}

func (s *show) TempDir() string {
	dir, err := os.MkdirTemp("", "knshard-demo")
	if err != nil {
		s.Fatalf("%v", err)
	}
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
