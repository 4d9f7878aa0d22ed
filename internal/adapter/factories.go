// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"
	"slices"
	"sync"

	"knative.dev/pkg/injection"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// FactoryKind names a stock factory by the package that injection-gen wrote.
type FactoryKind struct {
	InjectionPackage string
	Filtered         bool
}

// Coverage keeps account of the factories in the context, and of what they were asked for.
// The program may put its own under knative's keys.
type Coverage struct {
	mu       sync.Mutex
	recorded coverage
	slots    map[any]slot
}

// slot is what has become of one key.
type slot struct {
	// sharded is the last sharded factory that was put there, if any. asked reports whether that has been used.
	sharded any
	asked   func() bool
	// foreign is set if a factory that cannot be sharded is there now.
	foreign *FactoryKind
}

func newCoverage(m *Mode) *Coverage {
	whole := []string{namespacedKube}
	if m.Leased && m.Key == hashrange.Namespace {
		whole = append(whole, apiExtensions)
	}
	return &Coverage{recorded: coverage{wholeByDesign: whole}, slots: map[any]slot{}}
}

func (c *Coverage) note(list *[]string, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*list = append(*list, name)
}

// Unknown records a type that stays whole because no code was generated for it.
func (c *Coverage) Unknown(name string) { c.note(&c.recorded.unknown, name) }

// Exempt records a resource whose informer stays whole by the mode's rules.
func (c *Coverage) Exempt(resource string) { c.note(&c.recorded.exempt, resource) }

// OwnInformer records a type that stays whole because the program has made its informer.
func (c *Coverage) OwnInformer(name string) { c.note(&c.recorded.own, name) }

// ShardsDucks records a resource whose duck informers are sharded.
func (c *Coverage) ShardsDucks(resource string) { c.note(&c.recorded.ducks, "ducks of "+resource) }

// Replaces records that there is a sharded factory for a stock one.
func (c *Coverage) Replaces(kind FactoryKind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recorded.factories = append(c.recorded.factories, kind)
}

// Injects records the sharded factory under key.
func (c *Coverage) Injects(key, factory any, asked func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slots[key] = slot{sharded: factory, asked: asked}
}

// IsSharded reports whether factory is the one that Injects has recorded.
func (c *Coverage) IsSharded(key, factory any) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return factory != nil && c.slots[key].sharded == factory
}

// LeavesAlone records that the program's own factory stays under key.
func (c *Coverage) LeavesAlone(key any, kind FactoryKind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.slots[key]
	s.foreign = &kind
	c.slots[key] = s
}

// now returns the coverage so far.
func (c *Coverage) now() coverage {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.recorded
	for _, s := range c.slots {
		// The program's factory may be a wrapper of the sharded one.
		if s.foreign != nil && (s.asked == nil || !s.asked()) && !slices.Contains(now.foreign, *s.foreign) {
			now.foreign = append(now.foreign, *s.foreign)
		}
	}
	return now
}

// StockFactory returns a factory like the one that knative puts under key. It is nil among fake clients.
func StockFactory(ctx context.Context, key any, kind FactoryKind) any {
	if GetParts(ctx).Replica.Server.Config == nil {
		return nil
	}
	for _, inject := range injection.Default.GetInformerFactories() {
		if m := stockFactory.FindStringSubmatch(NameOf(inject)); m != nil && kindOfMatch(m) == kind {
			return inject(ctx).Value(key)
		}
	}
	return nil
}
