// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package ctrlshard

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/table"
)

// These tests end before anything needs an API server. test/e2e has the others.

func newManager(t *testing.T, change func(*ctrl.Options), opts ...Option) (ctrl.Manager, error) {
	nothing := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(nothing.Close)
	options := ctrl.Options{
		LeaderElection: true, LeaderElectionID: "app.example.com", LeaderElectionNamespace: "system",
		Metrics: server.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)}, Logger: logr.Discard(),
	}
	if change != nil {
		change(&options)
	}
	mgr, err := NewManager(&rest.Config{Host: nothing.URL}, options, opts...)
	if m, ok := mgr.(*sharded); ok {
		t.Cleanup(m.end)
	}
	return mgr, err
}

func mustManager(t *testing.T, opts ...Option) *sharded {
	t.Helper()
	mgr, err := newManager(t, nil, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return mgr.(*sharded)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if want == "" && err != nil || want != "" && !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

type ownRequest struct {
	name types.NamespacedName
}

func ownKey(r ownRequest) types.NamespacedName { return r.name }

type unregistered struct {
	corev1.Pod
}

func TestBadSettingsAreRefused(t *testing.T) {
	pod := &corev1.Pod{}
	id := func(id string) func(*ctrl.Options) { return func(o *ctrl.Options) { o.LeaderElectionID = id } }
	for want, tc := range map[string]struct {
		change func(*ctrl.Options)
		opts   []Option
	}{
		"LeaderElectionID must be configured":         {change: id("")},
		`LeaderElectionID "App" cannot name`:          {change: id("App")},
		`LeaderElectionID "a,b=c" cannot name`:        {change: id("a,b=c")},
		`LeaderElectionID "a\x1b[2J" cannot name`:     {change: id("a\x1b[2J")},
		`LeaderElectionNamespace "system\n" cannot`:   {change: func(o *ctrl.Options) { o.LeaderElectionNamespace = "system\n" }},
		"configmaps lock is removed":                  {change: func(o *ctrl.Options) { o.LeaderElectionResourceLock = "configmaps" }},
		"name its Lease in LeaderElectionID":          {change: func(o *ctrl.Options) { o.LeaderElectionResourceLockInterface = &resourcelock.LeaseLock{} }},
		"must be shorter than lease-duration":         {change: func(o *ctrl.Options) { o.RenewDeadline = new(time.Minute) }},
		"cache.Options.NewInformer is set":            {change: func(o *ctrl.Options) { o.Cache.NewInformer = toolscache.NewSharedIndexInformer }},
		"ctrlshard.WithDrainLimit":                    {opts: []Option{WithDrainLimit(0)}},
		"pass 512 << 20":                              {opts: []Option{WithMemoryLimit(512)}},
		"ctrlshard.WithoutMemoryLimit are set":        {opts: []Option{WithMemoryLimit(1 << 30), WithoutMemoryLimit()}},
		"ctrlshard.ByOwner: pass an empty object":     {opts: []Option{ByOwner()}},
		"ctrlshard.WithFullCache: nil names no type":  {opts: []Option{WithFullCache(nil)}},
		"ctrlshard.For: nil names no type":            {opts: []Option{For("a", (*corev1.Pod)(nil))}},
		"ctrlshard.WithShareLists: no kind is regist": {opts: []Option{WithShareLists(&unregistered{})}},
		"ctrlshard.ByOwner: Object 'Kind' is missing": {opts: []Option{ByOwner(&unstructured.Unstructured{})}},
		"Pod is named in both":                        {opts: []Option{ByOwner(pod), WithFullCache(pod)}},
		`"a" is named in both`:                        {opts: []Option{For("a", pod), OnLeader("a")}},
		"named twice":                                 {opts: []Option{For("a", pod), For("a", pod)}},
		"the function for its keys is nil":            {opts: []Option{ForRequests[ownRequest]("a", pod, nil)}},
		"hold a *int":                                 {opts: []Option{ForRequests("a", pod, func(struct{ p *int }) (key types.NamespacedName) { return key })}},
	} {
		_, err := newManager(t, tc.change, tc.opts...)
		wantError(t, err, want)
	}
}

func TestWithNoElectionItIsAStockManager(t *testing.T) {
	mgr, err := newManager(t, func(o *ctrl.Options) { o.LeaderElection = false }, ByOwner(&corev1.Pod{}))
	if got := fmt.Sprintf("%T", mgr); err != nil || got != "*manager.controllerManager" {
		t.Errorf("got a %s, and the error %v", got, err)
	}
}

func TestEveryLeaseNameMakesAComponent(t *testing.T) {
	seen := map[table.Component]bool{}
	for _, id := range []string{"a", strings.Repeat("a", 63), strings.Repeat("a", 64), strings.Repeat("a", 65), strings.Repeat("a", 53) + "." + strings.Repeat("b", 60)} {
		component := componentOf(id)
		if _, err := table.NewComponent(string(component)); err != nil || seen[component] || len(id) < 64 && string(component) != id {
			t.Errorf("%s became %s: %v", id, component, err)
		}
		seen[component] = true
	}
}

func idle[Request comparable]() reconcile.TypedFunc[Request] {
	return func(context.Context, Request) (ctrl.Result, error) { return ctrl.Result{}, nil }
}

func addWithFor(m ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(m).Named("c").For(&corev1.Pod{}).Complete(idle[ctrl.Request]())
}

func addWithout[Request comparable](m ctrl.Manager) error {
	nothing := handler.TypedEnqueueRequestsFromMapFunc(func(context.Context, client.Object) []Request { return nil })
	return builder.TypedControllerManagedBy[Request](m).Named("c").Watches(&corev1.Secret{}, nothing).Watches(&corev1.Pod{}, nothing).Complete(idle[Request]())
}

func TestWhereAControllerRuns(t *testing.T) {
	pod := &corev1.Pod{}
	for name, tc := range map[string]struct {
		add     func(ctrl.Manager) error
		opts    []Option
		divided bool
		err     string
	}{
		"with For":                    {add: addWithFor, divided: true},
		"with For, on the leader":     {add: addWithFor, opts: []Option{OnLeader("c")}},
		"with none":                   {add: addWithout[ctrl.Request]},
		"with none, declared":         {add: addWithout[ctrl.Request], opts: []Option{For("c", pod)}, divided: true},
		"with none, declared wrongly": {add: addWithout[ctrl.Request], opts: []Option{For("c", &corev1.Node{})}, err: "does not watch that"},
		"own requests":                {add: addWithout[ownRequest], err: "which is a ctrlshard.ownRequest: say how with ctrlshard.ForRequests"},
		"own requests, declared":      {add: addWithout[ownRequest], opts: []Option{ForRequests("c", pod, ownKey)}, divided: true},
		"own requests, on the leader": {add: addWithout[ownRequest], opts: []Option{OnLeader("c")}},
		"other requests are declared": {add: addWithFor, opts: []Option{ForRequests("c", pod, ownKey)}, err: "cannot find the key"},
	} {
		t.Run(name, func(t *testing.T) {
			m := mustManager(t, tc.opts...)
			var working []<-chan struct{}
			err := tc.add(m)
			if err == nil {
				working, err = m.roster.start(&m.program)
			}
			wantError(t, err, tc.err)
			if err == nil && (tc.divided != (len(working) == 1) || tc.divided != (len(m.program.Undivided) == 0)) {
				t.Errorf("%d are divided, and %v are not", len(working), m.program.Undivided)
			}
		})
	}
}

func TestControllerThatOnlyTheLeaderWouldAddIsRefused(t *testing.T) {
	m := mustManager(t)
	if _, err := m.roster.start(&m.program); err != nil {
		t.Fatal(err)
	}
	var afterTheWait error
	func() {
		_ = m.Elected()
		close(m.leader.elected)
		afterTheWait = addWithFor(m)
	}()
	wantError(t, afterTheWait, "added after a wait for Elected")
	wantError(t, addWithFor(m), "")
}

func TestReconcileFindsThatItIsElected(t *testing.T) {
	m := mustManager(t)
	isElected := func() bool {
		select {
		case <-m.Elected():
			return true
		default:
			return false
		}
	}
	var inside bool
	wantError(t, m.replica.Readers.NewTable().Reconcile(t.Context(), readers.Subject{}, func(context.Context) bool {
		inside = isElected()
		return true
	}), "")
	if outside := isElected(); !inside || outside {
		t.Errorf("it is elected in a reconcile: %t, and elsewhere: %t", inside, outside)
	}
}

func TestLateControllerWithNoForIsRefused(t *testing.T) {
	m := mustManager(t)
	wantError(t, addWithout[ctrl.Request](m), "")
	wantError(t, m.roster.runLate(t.Context(), m.roster.early[0]), "name their type in ctrlshard.For, or name the controller in ctrlshard.OnLeader")
}

func TestConversionWebhookIsReadyBeforeTheCaches(t *testing.T) {
	m := mustManager(t)
	wantError(t, m.ready(nil), "has not joined")
	m.GetConverterRegistry()
	wantError(t, m.ready(nil), "")
	m.leave()
	wantError(t, m.ready(nil), "is leaving")
}

func TestCacheThatBypassesTheOptionsIsRefused(t *testing.T) {
	mgr, err := newManager(t, func(o *ctrl.Options) {
		o.MapperProvider = func(*rest.Config, *http.Client) (meta.RESTMapper, error) {
			return testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme), nil
		}
		o.NewCache = func(cfg *rest.Config, opts cache.Options) (cache.Cache, error) {
			opts.HTTPClient = nil
			return cache.New(cfg, opts)
		}
	})
	wantError(t, err, "")
	_, err = mgr.GetCache().GetInformer(t.Context(), &corev1.Pod{})
	wantError(t, err, "")
	wantError(t, mgr.Start(t.Context()), "do not go through cache.Options.HTTPClient")
}
