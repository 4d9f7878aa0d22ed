// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// This file finds the hash of what "which" is asked about.

// parseSubject returns a namespace; a resource and a name; or a resource, a namespace and a name.
func parseSubject(args []string) ([]string, error) {
	for i := range args {
		args[i] = strings.TrimSpace(args[i])
	}
	text := strings.Join(args, "/")
	parts := strings.Split(text, "/")
	switch {
	case len(args) > 1 && strings.Contains(args[0], "/"):
		return nil, errors.New("ask about one object at a time")
	case len(parts) > 3 || slices.Contains(parts, ""):
		return nil, fmt.Errorf("%.300q is not NAMESPACE, RESOURCE/NAME or RESOURCE/NAMESPACE/NAME", text)
	}
	return parts, nil
}

// location is where a subject belongs.
type location struct {
	hashrange.Place
	// contents is the hash of the objects in a Namespace, under the namespace key.
	contents *uint64
	// caveat is a sentence on what the answer assumes.
	caveat string
}

func (a *app) locate(ctx context.Context, s *snapshot, subject []string) (at location, _ error) {
	if len(subject) == 1 {
		return a.locateNamespace(ctx, s, subject[0])
	}
	r, err := a.resolve(subject[0])
	if err != nil {
		return at, err
	}
	// The name is all that counts, so the user needs no right to read the object.
	if s.Key == hashrange.Namespace && r.name == "namespaces" && len(subject) == 2 {
		contents, err := s.hashOfNamespace(subject[1])
		if len(s.state.Table.NamespaceKeys) > 0 {
			return location{Place: hashrange.At(contents)}, err
		}
		return location{Place: hashrange.At(s.Key.HashKey("", subject[1])), contents: &contents}, err
	}
	obj, err := a.find(ctx, r, subject, s.Namespace)
	if err != nil {
		return at, err
	}

	kinds := s.kinds()
	kind, known := kinds.Find(r.kind)
	switch {
	case s.Key == hashrange.Namespace, known:
	case len(kinds) > 0:
		return at, fmt.Errorf("%s neither reconciles nor divides %s, so no one replica has them", s.Component, r.name)
	default:
		return at, errors.New("no replica is running to say which types it divides")
	}
	if at.Place = kinds.Locate(s.Key, kind, obj); !kind.Divided {
		at.Also = at.Hash // Every replica caches it.
	}
	return at, nil
}

// locateNamespace answers for one that does not exist too, since it may be about to.
func (a *app) locateNamespace(ctx context.Context, s *snapshot, name string) (at location, _ error) {
	hash, err := s.hashOfNamespace(name)
	if err != nil {
		return at, err
	}
	client, err := a.namespaceClient()
	if err != nil {
		return at, err
	}
	if _, err := client.Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		at.caveat = fmt.Sprintf("There is no namespace %q yet. To ask about an object, pass RESOURCE/NAME.", name)
	}
	at.Place = hashrange.At(hash)
	return at, nil
}

func (s *snapshot) hashOfNamespace(name string) (uint64, error) {
	switch {
	case s.Key != hashrange.Namespace:
		return 0, fmt.Errorf("this component is sharded by %s, so the namespace %.100q has no one owner: pass RESOURCE/NAME",
			strings.Replace(string(s.Key), "uid", "UID", 1), name)
	case len(validation.IsDNS1123Label(name)) > 0:
		return 0, fmt.Errorf("%.100q cannot be a namespace: those have up to 63 lower-case letters, digits and '-'", name)
	}
	return s.Key.HashKey(name, ""), nil
}

// find gets an object as kubectl does. But -n may be there to name the
// controller's namespace, so an object that is not in that is looked for in all.
func (a *app) find(ctx context.Context, r resource, subject []string, controllers string) (metav1.Object, error) {
	name := subject[len(subject)-1]
	namespace, err := a.namespace()
	switch {
	case err != nil:
		return nil, err
	case len(subject) == 3 && !r.namespaced:
		return nil, fmt.Errorf("%s have no namespace: pass %s/%s", r.name, subject[0], name)
	case len(subject) == 3:
		return r.client.Namespace(subject[1]).Get(ctx, name, metav1.GetOptions{})
	case a.allNamespaces && r.namespaced:
		return search(ctx, r, subject[0], name)
	}
	obj, err := r.in(namespace).Get(ctx, name, metav1.GetOptions{})
	switch missing := apierrors.IsNotFound(err) && r.namespaced; {
	case namespace == controllers && (missing || apierrors.IsForbidden(err)):
		return search(ctx, r, subject[0], name)
	case missing:
		return nil, fmt.Errorf("namespace %q has no %s %q: pass -n with its namespace, or -A", namespace, r.name, name)
	}
	return obj, err
}

// search looks in all namespaces. typed is the resource as the user spelt it.
func search(ctx context.Context, r resource, typed, name string) (metav1.Object, error) {
	list, err := r.client.List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	switch {
	case err != nil:
		return nil, err
	case len(list.Items) == 0:
		return nil, fmt.Errorf("no namespace has %s %q", r.name, name)
	case len(list.Items) > 1:
		return nil, fmt.Errorf("%d namespaces have %s %q: name one, as in %s/%s/%s", len(list.Items), r.name, name, typed, list.Items[0].Namespace, name)
	}
	return &list.Items[0], nil
}
