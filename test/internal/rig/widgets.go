// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/census"
	"github.com/knshard/knshard/internal/pure/table"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/widget"
)

// Busy keeps a Widget's key in a reconcile half of the time, so that two owners would soon overlap.
var Busy = samplev1.WidgetSpec{Work: metav1.Duration{Duration: 150 * time.Millisecond}, Every: metav1.Duration{Duration: 150 * time.Millisecond}}

// Tireless keeps a Widget's key in a reconcile all of the time, so that any gap is a pause.
var Tireless = samplev1.WidgetSpec{Work: metav1.Duration{Duration: 200 * time.Millisecond}, Every: metav1.Duration{Duration: time.Millisecond}}

// Sized returns an idle Widget with a payload of that many bytes.
func Sized(bytes int) samplev1.WidgetSpec {
	return samplev1.WidgetSpec{Payload: strings.Repeat("x", bytes)}
}

// Names returns n names, from a format with one number.
func Names(format string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf(format, i)
	}
	return names
}

// Tenants returns the names tenant-000 and on, whose hashes lie close together.
func Tenants(n int) []string {
	return Names("tenant-%03d", n)
}

// Populate creates namespaces with some Widgets each, and returns their keys.
func (c *Cluster) Populate(namespaces []string, each int, spec samplev1.WidgetSpec) []string {
	c.T.Helper()
	return c.PopulateAs("w", namespaces, each, spec)
}

// PopulateAs is Populate for names with another prefix.
func (c *Cluster) PopulateAs(prefix string, namespaces []string, each int, spec samplev1.WidgetSpec) []string {
	c.T.Helper()
	c.CreateNamespaces(namespaces...)
	keys := make([]string, len(namespaces)*each)
	Parallel(c.T, len(keys), func(i int) error {
		keys[i] = fmt.Sprintf("%s/%s%d", namespaces[i%len(namespaces)], prefix, i/len(namespaces))
		return c.CreateWidget(keys[i], spec)
	})
	return keys
}

// CreateWidget creates a Widget that already has the finalizer.
func (c *Cluster) CreateWidget(key string, spec samplev1.WidgetSpec) error {
	name, _ := cache.ParseObjectName(key)
	_, err := c.Sample.SampleV1().Widgets(name.Namespace).Create(c.T.Context(), &samplev1.Widget{
		ObjectMeta: metav1.ObjectMeta{Name: name.Name, Finalizers: []string{widget.Finalizer}},
		Spec:       spec,
	}, metav1.CreateOptions{})
	return err
}

// PatchWidget applies a merge patch.
func (c *Cluster) PatchWidget(key, patch string) error {
	name, _ := cache.ParseObjectName(key)
	_, err := c.Sample.SampleV1().Widgets(name.Namespace).Patch(c.T.Context(), name.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

// TouchWidget changes a Widget, and notes in it when.
func (c *Cluster) TouchWidget(key string) error {
	return c.PatchWidget(key, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, widget.SentAnnotation, time.Now().Format(time.RFC3339Nano)))
}

// DeleteWidget asks for a Widget's deletion.
func (c *Cluster) DeleteWidget(key string) error {
	name, _ := cache.ParseObjectName(key)
	return c.Sample.SampleV1().Widgets(name.Namespace).Delete(c.T.Context(), name.Name, metav1.DeleteOptions{})
}

// Widgets returns every Widget on the server, by key.
func (c *Cluster) Widgets() map[string]*samplev1.Widget {
	c.T.Helper()
	var list *samplev1.WidgetList
	Eventually(c.T, "Widgets can be listed", func() (err error) {
		list, err = c.Sample.SampleV1().Widgets("").List(c.T.Context(), metav1.ListOptions{})
		return err
	})
	widgets := map[string]*samplev1.Widget{}
	for i := range list.Items {
		widgets[cache.MetaObjectToName(&list.Items[i]).String()] = &list.Items[i]
	}
	return widgets
}

// versions returns the resource version of every Widget on the server, by key.
func (c *Cluster) versions() (map[string]string, error) {
	versions := map[string]string{}
	client := metadata.NewForConfigOrDie(c.Config).Resource(samplev1.SchemeGroupVersion.WithResource("widgets"))
	return versions, census.Each(c.T.Context(), client, "", nil, func(obj metav1.Object) {
		versions[cache.MetaObjectToName(obj).String()] = obj.GetResourceVersion()
	})
}

// WaitReconciled waits until every Widget's status is current, and none is being deleted.
func (c *Cluster) WaitReconciled() {
	c.T.Helper()
	Eventually(c.T, "every Widget is reconciled", func() error {
		for key, w := range c.Widgets() {
			if w.Status.ObservedGeneration != w.Generation || w.DeletionTimestamp != nil {
				return fmt.Errorf("%s is not", key)
			}
		}
		return nil
	})
}

// WaitExact waits until each Widget is in exactly one of the replicas' caches,
// at its latest version, and returns who has which.
func (c *Cluster) WaitExact(replicas ...*Replica) (holders map[string]*Replica) {
	c.T.Helper()
	Eventually(c.T, "the caches partition the Widgets", func() error {
		widgets, err := c.versions()
		if err != nil {
			return err
		}
		holders = map[string]*Replica{}
		for _, r := range replicas {
			for key, version := range r.State("versions").Versions {
				switch {
				case holders[key] != nil:
					return fmt.Errorf("%s and %s both have %s", holders[key].Name, r.Name, key)
				case widgets[key] != version:
					return fmt.Errorf("%s has an old version of %s", r.Name, key)
				}
				holders[key] = r
			}
		}
		maps.DeleteFunc(widgets, func(key, _ string) bool { return holders[key] != nil })
		if len(widgets) > 0 {
			return fmt.Errorf("no cache has %s, or %d others", slices.Min(slices.Collect(maps.Keys(widgets))), len(widgets)-1)
		}
		return nil
	})
	return holders
}

// WaitLevel waits until the replicas are level, and own all total Widgets and cache no more.
func (c *Cluster) WaitLevel(total int, replicas ...*Replica) (loads []int) {
	c.T.Helper()
	Eventually(c.T, "the replicas are level", func() error {
		loads = nil
		for _, r := range replicas {
			s := r.State()
			if loads = append(loads, s.Widgets); s.Owned != s.Widgets {
				return fmt.Errorf("%s owns %d of the %d that it caches", r.Name, s.Owned, s.Widgets)
			}
		}
		return checkLevel(loads, total)
	})
	return loads
}

// WaitQuiet waits until the table has not changed for longer than a move is put off, and returns it.
func (c *Cluster) WaitQuiet() (quiet table.Table) {
	c.T.Helper()
	var since time.Time
	Eventually(c.T, "the table is quiet", func() error {
		now, err := c.Table()
		if err != nil || now.Epoch != quiet.Epoch {
			quiet, since = now, time.Now()
		}
		if time.Since(since) < LeaseDuration*3/4 {
			return fmt.Errorf("it is at epoch %d", now.Epoch)
		}
		return nil
	})
	return quiet
}
