// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"errors"
	"fmt"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// ErrNotHeld is wrapped by the error of a Get whose caller may not borrow.
var ErrNotHeld = errors.New("not held by this replica")

// lookups decides where each read gets its answer: from the cache as it is, from
// the cache once that has borrowed, or from the server.
type lookups struct {
	cfg      *Config
	store    cache.Store
	views    *views
	ledger   *ledger
	borrower *borrower
	remote   *remote
	notHeld  atomic.Int64
}

// get answers a Get that is not at hand.
func (l *lookups) get(r *readers.Reader, key string) (any, bool, error) {
	name := ParseKey(key)
	if l.cfg.Key != hashrange.Namespace {
		return l.getByName(r, key, name)
	}
	scope := readers.Scope{Namespace: name.Namespace}
	for {
		v := l.views.Load()
		if !l.borrower.serves(v, r, scope) {
			var err error
			switch {
			case l.impossible(name):
				return l.store.GetByKey(key)
			case !l.mayBorrow(r, name):
				if !l.borrower.has(v, r, scope) {
					return l.getElsewhere(r, key, name)
				}
			case l.views.Load().dormant:
				return l.store.GetByKey(key)
			default:
				if v, err = l.borrower.forGet(r, scope); err != nil {
					return nil, false, err
				}
			}
		}
		if obj, exists, err := l.cached(v, key); l.views.Load() == v {
			return obj, exists, err
		}
	}
}

// getByName is get where a name does not tell which range an object is in.
func (l *lookups) getByName(r *readers.Reader, key string, name types.NamespacedName) (any, bool, error) {
	own := r.Is(l.borrower.loans, name) && r.Resident()
	switch {
	case own && l.cfg.Key == hashrange.UID:
		return l.getOwnByUID(r, key)
	case l.impossible(name) || name.Name == "" || l.views.Load().dormant:
		return l.store.GetByKey(key)
	}
	var answer struct {
		obj    any
		exists bool
		err    error
	}
	// answered asks the directory last, since that hears of an eviction before the store does.
	answered := func(v *view) bool {
		answer.obj, answer.exists, answer.err = l.cached(v, key)
		switch {
		case answer.err != nil:
		case answer.exists:
			return l.borrower.vouches(v, r, name)
		case !l.borrower.isAbsent(v, r, name):
			return false
		}
		return l.views.Load() == v
	}
	switch {
	case !l.mayBorrow(r, name):
		if !answered(l.views.Load()) {
			return l.getElsewhere(r, key, name)
		}
	case l.borrower.needsNoLoan(r, name, own) && answered(l.views.Load()):
	default:
		if err := l.borrower.forName(r, name, answered); err != nil {
			return nil, false, err
		}
	}
	return answer.obj, answer.exists, answer.err
}

// getOwnByUID gets the object that a run is for.
func (l *lookups) getOwnByUID(r *readers.Reader, key string) (any, bool, error) {
	obj, exists, err := l.cached(l.views.Load(), key)
	v := l.views.Load()
	switch {
	case err != nil:
		return nil, false, err
	case exists && v.share.Has(l.cfg.Key.Hash(obj.(metav1.Object))):
		return obj, true, nil
	case !v.complete.Has(r.Place.Hash) || !v.share.Has(r.Place.Hash):
		return nil, false, l.errNotHeld(key)
	}
	// If the name has been used again, the new object is another replica's to reconcile.
	return nil, false, nil
}

func (l *lookups) errNotHeld(key string) error {
	return fmt.Errorf("%s %q is %w, so it may exist", l.cfg.Name, key, ErrNotHeld)
}

func (l *lookups) cached(v *view, key string) (any, bool, error) {
	if len(v.undecodable.Keys) > 0 && v.undecodable.has(key) {
		return nil, false, fmt.Errorf("%s %q exists, but cannot be decoded or transformed: mend it or delete it", l.cfg.Name, key)
	}
	return l.store.GetByKey(key)
}

// impossible reports whether no object can have the name, or be in its namespace. A client would refuse to ask.
func (l *lookups) impossible(name types.NamespacedName) bool {
	return l.cfg.ClusterScoped != (name.Namespace == "") ||
		name.Namespace != "" && len(content.IsDNS1123Label(name.Namespace)) > 0 || len(content.IsPathSegmentName(name.Name)) > 0
}

// mayBorrow is asked for a Get.
func (l *lookups) mayBorrow(r *readers.Reader, name types.NamespacedName) bool {
	if !l.cfg.Readers.Enabled() || l.cfg.ReadThrough != nil {
		return false
	}
	if r.Insists() {
		return true
	}
	byNamespace := l.cfg.Key == hashrange.Namespace
	beside := byNamespace && name.Namespace == r.Key.Namespace
	switch r.Role {
	case readers.Bystander:
		if !beside {
			r.Refuse()
		}
	// These two must not hold up other keys for a range that is being gained. Its own promotion will follow.
	case readers.Event:
		if !beside || r.Everywhere {
			return true
		}
	case readers.Promotion:
		if !byNamespace || !l.views.Load().share.Has(hashrange.Hash(name.Namespace)) {
			return true
		}
	default:
		return true
	}
	return !r.IsWalking()
}

// getElsewhere answers a Get for which the cache cannot vouch, and may not borrow.
func (l *lookups) getElsewhere(r *readers.Reader, key string, name types.NamespacedName) (any, bool, error) {
	if l.cfg.ReadThrough != nil && l.cfg.ReadThrough() {
		obj, exists, err := l.remote.get(name)
		if err != nil {
			r.Fail(err)
		}
		return obj, exists, err
	}
	obj, exists, err := l.cached(l.views.Load(), key)
	switch {
	case exists || err != nil:
		return obj, exists, err
	case l.cfg.Readers.Enabled():
		return nil, false, l.errNotHeld(key)
	case l.cfg.Key == hashrange.UID:
		// With no loan there is no directory, and a generated reconciler must hear of its object's deletion.
		return nil, false, nil
	}
	return nil, false, fmt.Errorf("%w: %s", l.errNotHeld(key), l.unanswered("Get of "+key))
}

func (l *lookups) unanswered(lookup string) (remedy string) {
	l.notHeld.Add(1)
	return l.cfg.Unanswered(lookup)
}

// finish is what remains to be done for a List.
type finish int

const (
	nothing finish = iota
	dropBorrowed
	// askServer means that read was not called.
	askServer
)

// list calls read once the cache has all that its caller is to see in scope.
func (l *lookups) list(scope readers.Scope, read func()) finish {
	r, v := l.cfg.Readers.Current(), l.views.Load()
	if !scope.All && l.impossible(scope.Key()) {
		read()
		return nothing
	}
	if l.cfg.Key != hashrange.Namespace {
		scope = everything
	}
	// Across namespaces, even what a reader has borrowed is too much for a walk.
	if !scope.All && l.borrower.serves(v, r, scope) && l.borrower.decodes(v, scope) {
		read()
		if l.views.Load() == v {
			return nothing
		}
	}
	if !scope.All && (l.cfg.ReadThrough != nil || !l.cfg.Readers.Enabled()) {
		return l.listWithoutLoan(r, scope, read)
	}

	r, sight := r.Walk()
	if scope.All && l.cfg.ShareLists && v.whole == 0 {
		sight = readers.Share
	}
	if sight != readers.Everything || !l.cfg.Readers.Enabled() || l.views.Load().dormant {
		l.borrower.forShare(r)
		read()
		if sight == readers.Share && l.ledger.borrowedLoad().Objects > 0 {
			return dropBorrowed
		}
		return nothing
	}
	for {
		v := l.borrower.forList(r, scope)
		if v == nil {
			return nothing
		}
		read()
		if l.views.Load() == v {
			return nothing
		}
	}
}

func (l *lookups) listWithoutLoan(r *readers.Reader, scope readers.Scope, read func()) finish {
	v := l.views.Load()
	held := l.borrower.has(v, r, scope) && l.borrower.decodes(v, scope)
	if !held && l.cfg.ReadThrough != nil {
		return askServer
	}
	read()
	if l.views.Load() != v {
		return l.listWithoutLoan(r, scope, read)
	}
	if !held {
		l.unanswered("List in " + scope.String())
	}
	return nothing
}

// follow has the calling reconcile hear of later changes in scope, though it has not read them from the cache.
func (l *lookups) follow(scope readers.Scope) {
	r, name := l.cfg.Readers.Current(), scope.Key()
	if !l.cfg.Readers.Enabled() || l.views.Load().dormant || r.Role == readers.Bystander || !scope.All && l.impossible(name) {
		return
	}
	switch {
	case l.cfg.Key == hashrange.Namespace:
		scope.Name = ""
	case scope.Name != "":
		// A failure is the Reader's to act on.
		_, _, _ = l.getByName(r, cache.NamespacedNameAsObjectName(name).String(), name)
		return
	default:
		scope = everything
	}
	if shareOnly := scope.All && l.cfg.ShareLists; !shareOnly && !l.borrower.serves(l.views.Load(), r, scope) {
		_, _ = l.borrower.forGet(r, scope)
	}
}
