// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/knshard/knshard/test/sample/journal"
	"github.com/knshard/knshard/test/sample/stats"
)

// Replica is a controller's process.
type Replica struct {
	Name    string
	Started time.Time

	t      T
	dir    string
	cmd    *exec.Cmd
	exited chan struct{}
	// metricsPort is empty unless Cluster.ServeMetrics was called.
	metricsPort string
	// halts are the times at which it was killed or frozen.
	halts []time.Time

	entries []journal.Entry
	offset  int64
}

// Replica starts a replica of the sample controller. An argument of the form
// NAME=value goes into its environment.
func (c *Cluster) Replica(name string, args ...string) *Replica {
	c.T.Helper()
	return c.ReplicaOf(sampleProgram(c.T), name, args...)
}

// ReplicaOf is Replica for another build of the sample controller.
func (c *Cluster) ReplicaOf(program, name string, args ...string) *Replica {
	c.T.Helper()
	dir := c.T.TempDir()
	return c.run(name, dir, program, append([]string{"--dir", dir, "--probe-port=0", "--kube-api-qps=500", "--kube-api-burst=500"}, args...))
}

// Leased starts a replica of the sample controller in lease mode.
func (c *Cluster) Leased(name string, args ...string) *Replica {
	c.T.Helper()
	return c.Replica(name, append([]string{"--leases"}, args...)...)
}

// Run starts a replica of another controller.
func (c *Cluster) Run(name, program string, args ...string) *Replica {
	c.T.Helper()
	return c.run(name, c.T.TempDir(), program, args)
}

// Daemon starts a program that is no replica.
func (c *Cluster) Daemon(program string, args ...string) *Replica {
	c.T.Helper()
	return c.start(filepath.Base(program), c.T.TempDir(), program, args)
}

var envArgument = regexp.MustCompile(`^[A-Z][A-Z0-9_]*=`)

func (c *Cluster) run(name, dir, program string, args []string) *Replica {
	c.T.Helper()
	r := c.start(name, dir, program, args)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Replicas = append(c.Replicas, r)
	return r
}

func (c *Cluster) start(name, dir, program string, args []string) *Replica {
	c.T.Helper()
	r := &Replica{Name: name, t: c.T, dir: dir, exited: make(chan struct{})}
	log, err := os.Create(filepath.Join(dir, "log"))
	Check(c.T, err)
	defer log.Close()

	r.cmd = exec.Command(leash(c.T, dir, program)) //nolint:noctx // the clean-up ends it
	r.cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "KUBECONFIG=" + c.Kubeconfig, "SYSTEM_NAMESPACE=" + c.system, "POD_NAME=" + name, "PROFILING_PORT=0"}
	if c.metered {
		r.metricsPort = FreePort(c.T)
		r.cmd.Env = append(r.cmd.Env, "METRICS_PROMETHEUS_HOST=127.0.0.1", "METRICS_PROMETHEUS_PORT="+r.metricsPort)
	}
	for _, arg := range args {
		if envArgument.MatchString(arg) {
			r.cmd.Env = append(r.cmd.Env, arg)
		} else {
			r.cmd.Args = append(r.cmd.Args, arg)
		}
	}
	r.cmd.Stdout, r.cmd.Stderr = log, log
	// Ctrl-C is for this process, which then stops the replicas in order.
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	r.Started = time.Now()
	Check(c.T, r.cmd.Start())
	go func() {
		_ = r.cmd.Wait()
		close(r.exited)
	}()
	c.T.Cleanup(r.cleanUp)
	return r
}

func (r *Replica) cleanUp() {
	r.Kill()
	log := r.Log()
	if _, race, found := strings.Cut(log, "WARNING: DATA RACE"); found {
		r.t.Fatalf("%s had a data race:%.6000s", r.Name, race)
	}
	if r.t.Failed() {
		lines := slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool { return strings.Contains(line, "Reconcile succeeded") })
		var tail strings.Builder
		for _, line := range lines[max(0, len(lines)-30):] {
			fmt.Fprintf(&tail, "%.500s\n", line)
		}
		r.t.Logf("the log of %s ends:\n%s", r.Name, &tail)
	}
}

// PID returns the process id.
func (r *Replica) PID() int {
	return r.cmd.Process.Pid
}

// PeakMemory is the most that the process has had, less the pages of its program, which the kernel reclaims before it kills. It is 0 after its exit.
func (r *Replica) PeakMemory() int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.PID()))
	field := func(name string) (kB int64) {
		_, rest, _ := strings.Cut(string(status), name)
		_, _ = fmt.Sscan(rest, &kB)
		return kB
	}
	return 1024 * (field("VmHWM:") - field("RssFile:"))
}

// Running reports whether the process has not exited.
func (r *Replica) Running() bool {
	select {
	case <-r.exited:
		return false
	default:
		return true
	}
}

// Terminate sends SIGTERM, and does not wait.
func (r *Replica) Terminate() {
	_ = r.cmd.Process.Signal(syscall.SIGTERM)
}

// Stop sends SIGTERM, and waits for a clean exit.
func (r *Replica) Stop() {
	r.t.Helper()
	r.Terminate()
	if code := r.Wait(); code != 0 {
		r.t.Fatalf("%s exited with status %d", r.Name, code)
	}
}

// Wait waits for the process to exit, and returns its status.
func (r *Replica) Wait() int {
	r.t.Helper()
	select {
	case <-r.exited:
	case <-time.After(patience):
		r.t.Fatalf("%s did not exit", r.Name)
	}
	return r.cmd.ProcessState.ExitCode()
}

// Kill sends SIGKILL, and waits.
func (r *Replica) Kill() {
	_ = r.cmd.Process.Kill()
	<-r.exited
	r.halts = append(r.halts, time.Now())
}

// Freeze sends SIGSTOP.
func (r *Replica) Freeze() {
	_ = r.cmd.Process.Signal(syscall.SIGSTOP)
	// The signal takes a moment to stop every thread.
	r.halts = append(r.halts, time.Now().Add(50*time.Millisecond))
}

// Thaw sends SIGCONT.
func (r *Replica) Thaw() {
	_ = r.cmd.Process.Signal(syscall.SIGCONT)
}

// Log returns what the process has printed.
func (r *Replica) Log() string {
	text, _ := os.ReadFile(filepath.Join(r.dir, "log"))
	return string(text)
}

// WaitForLog waits until the process has printed text.
func (r *Replica) WaitForLog(text string) {
	r.t.Helper()
	Eventually(r.t, fmt.Sprintf("%s logs %q", r.Name, text), func() error {
		switch running := r.Running(); {
		case strings.Contains(r.Log(), text):
			return nil
		case !running:
			r.t.Fatalf("%s exited without logging %q", r.Name, text)
		}
		return errors.New("it has not")
	})
}

// Journal returns the entries so far.
func (r *Replica) Journal() []journal.Entry {
	r.t.Helper()
	entries, offset, err := journal.Read(filepath.Join(r.dir, "journal"), r.offset)
	Check(r.t, err)
	r.entries, r.offset = append(r.entries, entries...), offset
	return r.entries
}

// Fetch gets a path from a sample replica, and waits for one that is starting.
func (r *Replica) Fetch(path string) (body []byte) {
	r.t.Helper()
	Eventually(r.t, r.Name+" answers", func() error {
		if !r.Running() {
			r.t.Fatalf("%s has exited", r.Name)
		}
		address, err := os.ReadFile(filepath.Join(r.dir, "address"))
		if err != nil || len(address) == 0 {
			return errors.New("it has no address yet")
		}
		_, body, err = Get(r.t.Context(), "http://"+string(address)+path)
		return err
	})
	return body
}

// State returns a sample replica's figures. See stats.Recorder for the query.
func (r *Replica) State(query ...string) (s stats.State) {
	r.t.Helper()
	Check(r.t, json.Unmarshal(r.Fetch("/state?"+strings.Join(query, "&")), &s))
	return s
}

// Live returns the replicas that have not exited. It may be called from any goroutine.
func (c *Cluster) Live() []*Replica {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.Replicas), func(r *Replica) bool { return !r.Running() })
}

// Excuse drops the last start of key from the journal of a replica that has
// exited: that of a reconcile which ignored its cancelled context.
func (r *Replica) Excuse(key string) {
	r.t.Helper()
	for i, e := range slices.Backward(r.Journal()) {
		if e.Key == key && e.Event == journal.Start {
			r.entries = slices.Delete(r.entries, i, i+1)
			return
		}
	}
}
