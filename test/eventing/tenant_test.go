// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package eventing

import (
	"bytes"
	_ "embed"
	"fmt"
	"text/template"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/test/internal/rig"
)

//go:embed testdata/tenant.yaml
var tenantText string

var tenantTemplate = template.Must(template.New("tenant").Parse(tenantText))

// tenant says what one namespace has in one phase. Both the manifests and the expected outcomes follow from it.
type tenant struct {
	Phase phase
	index int
	all   []string
}

type trigger struct {
	Name   string
	Broker types.NamespacedName
	// waiting is set while its Broker does not exist.
	waiting bool
}

func (t tenant) Name() string {
	return t.all[t.index]
}

// other returns the tenant that is some fifths of the way round. Each kind of
// reference has its own distance, so that one does not cache what another needs.
func (t tenant) other(fifths int) string {
	return t.all[(t.index+fifths*len(t.all)/5)%len(t.all)]
}

func (t tenant) ConfigIn() string {
	return t.other(2)
}

func (t tenant) LinkTo() string {
	return t.other(3)
}

func (t tenant) Sink() string {
	return fmt.Sprintf("http://sink.%s.svc.cluster.local/phase-%s", t.Name(), t.Phase)
}

func (t tenant) DeadLetters() string {
	return fmt.Sprintf("http://dead-letters.example.com/phase-%s", t.Phase)
}

// HasEventType alternates. A source has an EventType only while its sink is a reference.
func (t tenant) HasEventType() bool {
	return (t.index+int(t.Phase))%2 == 0
}

// HasIntegrationSink is true of a further fifth of the tenants in each phase.
func (t tenant) HasIntegrationSink() bool {
	return t.index%5 <= int(t.Phase)
}

func (t tenant) losesDefaultBroker() bool {
	return t.index%3+1 == int(t.Phase)
}

func (t tenant) LateBroker() types.NamespacedName {
	return types.NamespacedName{Namespace: t.other(2), Name: fmt.Sprint("late-", t.index)}
}

// HasLateBroker becomes true after the join for some tenants, and after the kill for others.
func (t tenant) HasLateBroker() bool {
	return t.index%4 == 0 && t.Phase >= join || t.index%4 == 2 && t.Phase >= kill
}

func (t tenant) Triggers() []trigger {
	triggers := []trigger{{Name: "linked", Broker: types.NamespacedName{Namespace: t.LinkTo(), Name: "shared"}}}
	switch {
	case t.index%2 == 0:
		return append(triggers, trigger{Name: "early", Broker: t.LateBroker(), waiting: !t.HasLateBroker()})
	case t.Phase >= stop:
		return append(triggers, trigger{Name: "later", Broker: types.NamespacedName{Namespace: t.other(1), Name: "shared"}})
	}
	return triggers
}

func (t tenant) manifests(tb rig.T) []*unstructured.Unstructured {
	tb.Helper()
	var text bytes.Buffer
	rig.Check(tb, tenantTemplate.Execute(&text, t))
	return rig.Decode(tb, text.Bytes())
}
