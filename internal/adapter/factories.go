// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"
	"slices"

	"knative.dev/pkg/injection"
)

// This file keeps account of the factories in the context. The program may put its own under knative's keys.

// FactoryKind names a stock factory by the package that injection-gen wrote.
type FactoryKind struct {
	InjectionPackage string
	Filtered         bool
}

// slot is what has become of one key.
type slot struct {
	// sharded is the last sharded factory that was put there, if any. asked reports whether that has been used.
	sharded any
	asked   func() bool
	// foreign is set if a factory that cannot be sharded is there now.
	foreign *FactoryKind
}

// Replaces records that there is a sharded factory for a stock one.
func (p *Process) Replaces(kind FactoryKind) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.coverage.factories = append(p.coverage.factories, kind)
}

// StockFactory returns a factory like the one that knative puts under key. It is nil among fake clients.
func (p *Process) StockFactory(ctx context.Context, key any, kind FactoryKind) any {
	if p.Config == nil {
		return nil
	}
	for _, inject := range injection.Default.GetInformerFactories() {
		if m := stockFactory.FindStringSubmatch(NameOf(inject)); m != nil && kindOfMatch(m) == kind {
			return inject(ctx).Value(key)
		}
	}
	return nil
}

// Injects records the sharded factory under key.
func (p *Process) Injects(key, factory any, asked func() bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.slots[key] = slot{sharded: factory, asked: asked}
}

// IsSharded reports whether factory is the one that Injects has recorded.
func (p *Process) IsSharded(key, factory any) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return factory != nil && p.slots[key].sharded == factory
}

// LeavesAlone records that the program's own factory stays under key.
func (p *Process) LeavesAlone(key any, kind FactoryKind) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.slots[key]
	s.foreign = &kind
	p.slots[key] = s
}

// OwnInformer records a type that stays whole because the program has made its informer.
func (p *Process) OwnInformer(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.coverage.own = append(p.coverage.own, name)
}

// covered returns the coverage as it is now.
func (p *Process) covered() coverage {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.coverage
	for _, s := range p.slots {
		// The program's factory may be a wrapper of the sharded one.
		if s.foreign != nil && (s.asked == nil || !s.asked()) && !slices.Contains(c.foreign, *s.foreign) {
			c.foreign = append(c.foreign, *s.foreign)
		}
	}
	return c
}
