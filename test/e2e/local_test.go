// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	filteredfactory "knative.dev/pkg/client/injection/kube/informers/factory/filtered"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"
	"knative.dev/pkg/system"

	_ "github.com/knshard/knshard/injection/informers/factory"
	_ "github.com/knshard/knshard/injection/informers/filtered"
	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/reconciler/bucket"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	widgetinformer "github.com/knshard/knshard/test/sample/client/injection/informers/sample/v1/widget"
	"github.com/knshard/knshard/test/sample/widget"
)

func init() {
	_ = os.Setenv(system.NamespaceEnvKey, rig.SystemNamespace)
}

// local is a replica inside this process, so that a test can call its listers.
type local struct {
	t    testing.TB
	ctx  context.Context
	logs *observer.ObservedLogs
	// leave is its SIGTERM.
	leave context.CancelFunc
}

// startLocal does what sharedmain does. decorate sets the mode.
func startLocal(t testing.TB, cfg *rest.Config, decorate func(context.Context) context.Context, ctors ...injection.ControllerConstructor) *local {
	t.Helper()
	core, logs := observer.New(zap.InfoLevel)
	logger := zap.New(core, zap.WithFatalHook(zapcore.WriteThenPanic)).Sugar()
	// A replica that leaves needs the server, which outlives t's context.
	ctx, leave := context.WithCancel(logging.WithLogger(context.Background(), logger))
	ctx, informers := injection.Default.SetupInformers(decorate(filteredfactory.WithSelectors(ctx, widget.ChildLabel)), cfg)
	t.Cleanup(func() { leave(); <-ctx.Done() })
	var controllers []*controller.Impl
	for _, ctor := range ctors {
		controllers = append(controllers, ctor(ctx, nil))
	}
	rig.Check(t, controller.StartInformers(ctx.Done(), informers...))
	go func() { _ = controller.StartAll(ctx, controllers...) }()
	return &local{t, ctx, logs, leave}
}

// reconcileFunc is a reconciler.
type reconcileFunc struct {
	reconciler.LeaderAwareFuncs
	reconcile func(ctx context.Context, key string) error
}

func (r *reconcileFunc) Reconcile(ctx context.Context, key string) error {
	return r.reconcile(ctx, key)
}

// widgetController is a wrapped controller of Widgets. prepare is its constructor, and returns its reconciler.
func widgetController(prepare func(context.Context) func(ctx context.Context, key string) error) injection.ControllerConstructor {
	return controllerOfWidgets(func(ctx context.Context, _ *controller.Impl) func(context.Context, string) error { return prepare(ctx) })
}

// controllerOfWidgets is widgetController for a constructor that needs its controller.
func controllerOfWidgets(prepare func(context.Context, *controller.Impl) func(ctx context.Context, key string) error) injection.ControllerConstructor {
	return bucket.Controllers(bucket.For(&samplev1.Widget{}, func(ctx context.Context, _ configmap.Watcher) *controller.Impl {
		widgets, r := widgetinformer.Get(ctx).Informer(), &reconcileFunc{}
		r.PromoteFunc = promoteAll(widgets)
		impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "widgets", Logger: logging.FromContext(ctx), Concurrency: 4})
		r.reconcile = prepare(ctx, impl)
		_, _ = widgets.AddEventHandler(controller.HandleAll(impl.Enqueue))
		return impl
	}))[0]
}

// promoteAll lists as a generated reconciler's lister does.
func promoteAll(informer cache.SharedIndexInformer) func(reconciler.Bucket, func(reconciler.Bucket, types.NamespacedName)) error {
	return func(b reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) error {
		for _, obj := range informer.GetIndexer().List() {
			enqueue(b, cache.MetaObjectToName(obj.(metav1.Object)).AsNamespacedName())
		}
		return nil
	}
}

func doNothing(context.Context) func(context.Context, string) error {
	return func(context.Context, string) error { return nil }
}

func (l *local) ownsWidget(namespace, name string) bool {
	return sharding.Owns(l.ctx, &samplev1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
}

// lines returns each log line that has snippet in its message, with its level and fields.
func (l *local) lines(snippet string) (lines []string) {
	for _, e := range l.logs.FilterMessageSnippet(snippet).All() {
		lines = append(lines, fmt.Sprint(e.Level, " ", e.Message, " ", e.ContextMap()))
	}
	return lines
}

// wantOneLine waits for a line with snippet, which must be the only one, and have all the texts.
func (l *local) wantOneLine(snippet string, texts ...string) {
	l.t.Helper()
	rig.Eventually(l.t, "the log has "+snippet, func() error { return positive(len(l.lines(snippet))) })
	lines := l.lines(snippet)
	for _, text := range texts {
		if len(lines) != 1 || !strings.Contains(lines[0], text) {
			l.t.Errorf("want one line with %q, got %q", text, lines)
		}
	}
}

var errNotFound, errNotHeld = errors.New("NotFound"), errors.New("not held")

// answer reduces the result of a lister's Get to nil, one of those two, or the failure.
func answer[T any](_ T, err error) error {
	switch {
	case apierrors.IsNotFound(err):
		return errNotFound
	case sharding.IsNotHeld(err):
		return errNotHeld
	}
	return err
}

func controlledBy(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: "any", Controller: new(true)}}
}
