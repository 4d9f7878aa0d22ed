// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"errors"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// The tests in this file have a program that does unusual things with its informers, or a read that takes long.

func TestInformersAtAnyTimeHoldNoKeyBack(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 2, "--habit=early-wait", "--habit=stray-handler", "--habit=stopped-informer", "--habit=unserved-informer")
	for _, text := range []string{"Waited for an informer", "A stray handler has heard", "A sharded informer was stopped", "Listed 0 objects of a type that is not served"} {
		s.victim.WaitForLog(text)
	}
	s.Replicas[1].Stop()
	s.WaitResumed(s.keys, time.Now().Add(rig.LeaseDuration), s.victim)
	newPlugin(t, s.Cluster).output("status", inSystem, "--check")
	s.CheckSafety(s.Replicas...)
}

func (p plugin) wantCheckFails() {
	p.t.Helper()
	_, _, err := p.run("status", inSystem, "--check")
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 2 {
		p.t.Errorf("--check does not ask for a person: %v", err)
	}
}

// stallASync leaves a lone replica with rows that it cannot sync, and has no error for.
func stallASync(s *scene) {
	for _, r := range s.Live() {
		r.Stop()
	}
	stalled := s.Leased("stalled", "--passive", "--habit=blocked-hook")
	s.WaitLevel(len(s.keys), stalled)
	other := s.Leased("other", "--passive")
	s.WaitLevel(len(s.keys), stalled, other)
	other.Stop()
}

func TestSyncThatStallsIsShownAndHandedOn(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	s, status := &scene{Cluster: c, keys: c.Populate(rig.Tenants(24), 1, rig.Busy)}, newPlugin(t, c)
	stallASync(s)
	status.shows("stalled cannot sync it: for widgets.", "a function that was given to OnEviction has not returned")
	status.wantCheckFails()
	c.Leased("next", "--passive")
	c.WaitResumed(s.keys, time.Now(), c.Live()...)
	c.CheckSafety(c.Replicas...)
}

const untransformable, transformable = `{"metadata":{"annotations":{"untransformable":"yes"}}}`, `{"metadata":{"annotations":null}}`

func TestObjectThatTheTransformFailsForIsShown(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 2, "--habit=picky-transform")
	first, next, status := s.Replicas[1], s.victim, newPlugin(t, s.Cluster)
	bad := beside(s.keysOf(first)[0], "bad")
	rig.Check(t, s.CreateWidget(bad, samplev1.WidgetSpec{}))
	rig.Check(t, s.PatchWidget(bad, untransformable))
	status.shows(first.Name + " cannot decode or transform widgets.")
	s.WaitResumed(s.keys, time.Now().Add(time.Second), s.Replicas...)

	first.Stop()
	next.WaitForLog("it is untransformable")
	status.shows(next.Name+" cannot decode or transform widgets.", bad)
	status.wantCheckFails()
	s.WaitResumed(s.keys, time.Now(), next)
	s.CheckSafety(s.Replicas...)

	mended := time.Now()
	rig.Check(t, s.PatchWidget(bad, transformable))
	s.WaitResumed([]string{bad}, mended, next)
}

// smallSlowPages makes a paged read of all Widgets take a pause for each of them.
func smallSlowPages(pause time.Duration) rig.Rule {
	return func(_ http.ResponseWriter, req *http.Request) bool {
		limit := req.URL.Query().Get("limit")
		if rig.IsList(req, "widgets") && !strings.Contains(req.URL.Path, "/namespaces/") && limit != "" && limit != "1" {
			rig.SetQuery(req, "limit", "1")
			time.Sleep(pause)
		}
		return false
	}
}

// writeUntil keeps the server's history moving, and returns once done is closed.
func writeUntil(t *testing.T, c *rig.Cluster, keys []string, done <-chan struct{}) {
	for i := 0; ; i++ {
		select {
		case <-done:
			return
		case <-time.After(200 * time.Millisecond):
			if err := c.TouchWidget(keys[i%len(keys)]); err != nil {
				t.Errorf("writing beside the read: %v", err)
			}
		}
	}
}

func TestReadThatOutlastsTheServersHistoryCatchesUp(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{
		"a gain":          {"--leases", limited},
		"a gain by owner": {"--leases", "--by-owner"},
		"a first list":    {"--selector=" + selector(t, sharding.NamespaceKey, 0, 1)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Forgetful: true})
			keys, proxy := c.Populate(rig.Tenants(24), 1, samplev1.WidgetSpec{}), c.Proxy()
			proxy.Set(smallSlowPages(time.Second / 2))
			read, written := make(chan struct{}), make(chan struct{})
			go func() { defer close(written); writeUntil(t, c, keys, read) }()
			r := c.Replica("a", append(args, "--passive", proxy.Env)...)
			func() {
				defer func() { close(read); <-written }()
				c.WaitResumed(keys, time.Time{}, r)
				// From here on it is the watch that must bring the changes.
				proxy.Switch(func(w http.ResponseWriter, req *http.Request) bool {
					return rig.IsList(req, "widgets") && req.URL.Query().Get("limit") != "1" && rig.Refuse(w, errNotToday)
				})
				rig.Sleep(t, time.Second)
			}()
			c.WaitExact(r)
		})
	}
}
