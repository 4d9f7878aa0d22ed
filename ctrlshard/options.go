// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package ctrlshard

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/knshard/knshard/ctrlshard/internal/caches"
	"github.com/knshard/knshard/ctrlshard/internal/controllers"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
)

// Option changes what NewManager does. An object that names a type may be typed,
// unstructured or metadata only, and stands for its kind in all three forms.
type Option func(*options)

type options struct {
	limits                   replica.Limits
	key                      hashrange.Key
	named, whole, shareLists []client.Object
	// declared has what For and ForRequests have said, and onLeader what OnLeader has.
	declared map[string]declaration
	onLeader []string
	errs     []error
}

type declaration struct {
	primary  client.Object
	requests controllers.Requests
}

// ByOwner divides the types of objs so that children follow their owners, and keeps all
// others whole. Use it when most objects are in one namespace, or are cluster-scoped.
//
// A key belongs to the replica that has the hash of its namespace and name. That replica
// caches the key's object, and the objects of these types that it controls, by their
// ownerReferences. A List of these types returns that share. A Get answers as under stock.
//
// Memory and work are divided, and traffic is not: every replica receives every event.
func ByOwner(objs ...client.Object) Option {
	return func(o *options) {
		o.key = hashrange.Owner
		o.named = append(o.named, objs...)
	}
}

// WithFullCache keeps the types of objs whole on every replica. No read of such a type ever waits.
func WithFullCache(objs ...client.Object) Option {
	return func(o *options) { o.whole = append(o.whole, objs...) }
}

// WithShareLists has a List across namespaces return only this replica's share of the types of objs.
// Otherwise such a List makes the replica cache the whole type. It is for code that adds up the replicas' answers.
func WithShareLists(objs ...client.Object) Option {
	return func(o *options) { o.shareLists = append(o.shareLists, objs...) }
}

// For divides the controller of that name. It says that each request names an object of
// primary's type, which the controller watches in the manager's cache. That
// goes without saying for a controller that is made with the builder's For.
func For(controller string, primary client.Object) Option {
	return ForRequests(controller, primary, func(r reconcile.Request) types.NamespacedName { return r.NamespacedName })
}

// ForRequests is For for a controller with a request type of its own. key returns the name of the object that a
// request is about. The type must be made of strings, numbers and booleans, since it may be sent to another replica.
func ForRequests[Request comparable](controller string, primary client.Object, key func(Request) types.NamespacedName) Option {
	return func(o *options) {
		requests, err := controllers.NewRequests(key)
		if _, twice := o.declared[controller]; twice {
			err = errors.New("it is named twice")
		}
		if err != nil {
			o.errs = append(o.errs, fmt.Errorf("cannot divide the controller %q: %w", controller, err))
		}
		o.declared[controller] = declaration{primary, requests}
	}
}

// OnLeader runs the controllers of those names on the leader alone, for all
// keys, as a stock manager does. That replica caches all that they watch.
func OnLeader(controllers ...string) Option {
	return func(o *options) { o.onLeader = append(o.onLeader, controllers...) }
}

// WithDrainLimit sets how long a handover waits for running reconciles before
// it cancels them. The default is 20 s. Keep the pod's grace period 10 s longer.
func WithDrainLimit(limit time.Duration) Option {
	return func(o *options) { o.limits.Drain = limit }
}

// WithMemoryLimit has a replica keep within bytes, as it does by default within its
// container's memory limit. Keys whose objects fit in no replica then wait, and the
// log says how many more replicas they need. If both limits are set, the lower counts.
func WithMemoryLimit(bytes int64) Option {
	return func(o *options) { o.limits.Memory = &bytes }
}

// WithoutMemoryLimit makes a replica cache whatever it is given, even beyond its
// container's memory limit, and leaves the garbage collector's settings alone.
func WithoutMemoryLimit() Option {
	return func(o *options) { o.limits.Unlimited = true }
}

func newOptions(opts []Option) (*options, error) {
	o := &options{limits: replica.Limits{Drain: replica.DrainLimit}, key: hashrange.Namespace, declared: map[string]declaration{}}
	for _, opt := range opts {
		opt(o)
	}
	if o.key == hashrange.Owner && len(o.named) == 0 {
		o.errs = append(o.errs, errors.New("ctrlshard.ByOwner: pass an empty object of each type to shard, such as &v1.Widget{}"))
	}
	for _, name := range o.onLeader {
		if _, divided := o.declared[name]; divided {
			o.errs = append(o.errs, fmt.Errorf("the controller %q is named in both ctrlshard.OnLeader and ctrlshard.For: remove one", name))
		}
	}
	return o, errors.Join(append(o.errs, o.limits.Validate("ctrlshard"))...)
}

// kinds are the types that the options name.
type kinds struct {
	named, whole, shareLists []caches.Kind
	primaries                map[string]caches.Kind
}

func (o *options) kinds(scheme *runtime.Scheme) (kinds, error) {
	var errs []error
	resolve := func(option string, objs ...client.Object) (found []caches.Kind) {
		for _, obj := range objs {
			kind, err := caches.KindOf(obj, scheme)
			if err != nil {
				errs = append(errs, fmt.Errorf("ctrlshard.%s: %w", option, err))
			}
			found = append(found, kind)
		}
		return found
	}
	k := kinds{
		named: resolve("ByOwner", o.named...), whole: resolve("WithFullCache", o.whole...),
		shareLists: resolve("WithShareLists", o.shareLists...), primaries: map[string]caches.Kind{},
	}
	for name, d := range o.declared {
		k.primaries[name] = resolve("For", d.primary)[0]
	}
	if i := slices.IndexFunc(k.named, func(kind caches.Kind) bool { return slices.ContainsFunc(k.whole, kind.Is) }); i >= 0 && len(errs) == 0 {
		errs = append(errs, fmt.Errorf("%s is named in both ctrlshard.ByOwner and ctrlshard.WithFullCache: remove one", k.named[i]))
	}
	return k, errors.Join(errs...)
}

func typesOf(kinds []caches.Kind) (all replica.Types) {
	for _, kind := range kinds {
		all = all.With(kind.Object())
	}
	return all
}
