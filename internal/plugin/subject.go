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
)

// This file makes out what "which" is asked about.

// subject is a namespace's contents, a key of any resource, or an object.
type subject struct {
	// text is for the answer.
	text string
	// namespace and name are set unless obj is. The name is empty for the namespace's contents.
	namespace, name string
	resource        resource
	obj             metav1.Object
	// caveat is a sentence on what the answer assumes.
	caveat string
}

// question is the arguments of "which", for a controller in the namespace home.
type question struct {
	*app
	home string
	// byNamespace is set if that is its shard key.
	byNamespace bool
	selectors   selectors
}

// subjects returns those that it can find, and an error for the others. list is set unless the question is about just one.
func (q question) subjects(ctx context.Context, args []string) (all []subject, list bool, err error) {
	resources, err := q.leadingResources(ctx, args)
	switch {
	case err != nil:
		return nil, false, err
	case resources != nil && len(args) == 1:
		all, err = q.listed(ctx, resources)
		return all, true, err
	case q.selectors != selectors{}:
		return nil, false, errors.New("a selector goes with a resource and no name, as in: which pods -l app=web")
	case resources != nil:
		var paths []string
		for _, r := range resources {
			for _, name := range args[1:] {
				paths = append(paths, r.typed+"/"+name)
			}
		}
		args = paths
	}
	for _, arg := range args {
		s, failure := q.named(ctx, arg)
		if failure == nil {
			all = append(all, s)
		}
		err = errors.Join(err, failure)
	}
	return all, len(args) > 1, err
}

// leadingResources returns those that the first argument names. That is none if it is a namespace, or has a name too.
func (q question) leadingResources(ctx context.Context, args []string) ([]resource, error) {
	if strings.Contains(args[0], "/") {
		return nil, nil
	}
	exists, absent := q.lookUpNamespace(ctx, args[0])
	// A namespace may have the name of a resource. -n or -A then says which is meant, unless -n is there for the controller.
	narrowed := q.allNamespaces || q.selectors != selectors{} || *q.flags.Namespace != "" && *q.flags.Namespace != q.home
	if exists && !narrowed && len(args) == 1 {
		return nil, nil
	}
	resources, err := q.resolveAll(args[0])
	if errors.Is(err, errNoResource) && (!absent || len(args) == 1 && !narrowed) {
		return nil, nil
	}
	return resources, err
}

// lookUpNamespace returns neither if the user may not ask.
func (q question) lookUpNamespace(ctx context.Context, name string) (exists, absent bool) {
	namespaces, err := q.namespaceResource()
	if err == nil {
		_, err = namespaces.client.Get(ctx, name, metav1.GetOptions{})
	}
	return err == nil, apierrors.IsNotFound(err)
}

func (q question) listed(ctx context.Context, resources []resource) (all []subject, _ error) {
	namespace, err := q.namespace()
	if err != nil {
		return nil, err
	}
	where := fmt.Sprintf("namespace %q", namespace)
	if q.allNamespaces {
		namespace = metav1.NamespaceAll
		where = "any namespace"
	}
	for _, r := range resources {
		objects, err := r.metadata(ctx, namespace, q.selectors)
		if err != nil {
			return nil, err
		}
		for _, obj := range objects {
			path := []string{r.typed, obj.Name}
			if q.allNamespaces && r.namespaced {
				path = []string{r.typed, obj.Namespace, obj.Name}
			}
			all = append(all, subject{text: strings.Join(path, "/"), resource: r, obj: obj})
		}
	}
	if len(all) == 0 {
		fmt.Fprintf(q.ErrOut, "No resources found in %s.\n", printable(where))
	}
	return all, nil
}

// named takes NAMESPACE, NAMESPACE/NAME, RESOURCE/NAME or RESOURCE/NAMESPACE/NAME.
func (q question) named(ctx context.Context, text string) (subject, error) {
	s, parts := subject{text: text}, strings.Split(text, "/")
	if len(parts) > 3 || slices.Contains(parts, "") {
		return s, fmt.Errorf("%.300q is not NAMESPACE, NAMESPACE/NAME, RESOURCE/NAME or RESOURCE/NAMESPACE/NAME", text)
	}
	if len(parts) == 1 {
		s.namespace = text
		// One that does not exist may be about to.
		if _, absent := q.lookUpNamespace(ctx, text); absent {
			s.caveat = fmt.Sprintf("There is no namespace %q yet. To ask about an object, pass RESOURCE/NAME.", printable(text))
		}
		return s, nil
	}
	r, err := q.resolve(parts[0])
	if errors.Is(err, errNoResource) && len(parts) == 2 {
		if _, absent := q.lookUpNamespace(ctx, parts[0]); !absent {
			return subject{text: text, namespace: parts[0], name: parts[1]}, nil
		}
	}
	if err != nil {
		return s, err
	}
	s.resource = r
	if r.name == "namespaces" && len(parts) == 2 && q.byNamespace {
		// The name is all that counts, so the user needs no right to read the object.
		s.obj = &metav1.ObjectMeta{Name: parts[1]}
		return s, nil
	}
	s.obj, err = q.find(ctx, r, parts)
	return s, err
}

// find gets an object as kubectl does. But -n may be there to name the
// controller's namespace, so an object that is not in that is looked for in all.
func (q question) find(ctx context.Context, r resource, parts []string) (metav1.Object, error) {
	name := parts[len(parts)-1]
	namespace, err := q.namespace()
	switch {
	case err != nil:
		return nil, err
	case len(parts) == 3 && !r.namespaced:
		return nil, fmt.Errorf("%s have no namespace: pass %s/%s", r.name, r.typed, name)
	case len(parts) == 3:
		return r.client.Namespace(parts[1]).Get(ctx, name, metav1.GetOptions{})
	case q.allNamespaces && r.namespaced:
		return search(ctx, r, name)
	}
	obj, err := r.in(namespace).Get(ctx, name, metav1.GetOptions{})
	switch missing := apierrors.IsNotFound(err) && r.namespaced; {
	case namespace == q.home && (missing || apierrors.IsForbidden(err)):
		return search(ctx, r, name)
	case missing:
		return nil, fmt.Errorf("namespace %q has no %s %q: pass -n with its namespace, or -A", namespace, r.name, name)
	}
	return obj, err
}

// search looks in all namespaces.
func search(ctx context.Context, r resource, name string) (metav1.Object, error) {
	list, err := r.client.List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	switch {
	case err != nil:
		return nil, err
	case len(list.Items) == 0:
		return nil, fmt.Errorf("no namespace has %s %q", r.name, name)
	case len(list.Items) > 1:
		return nil, fmt.Errorf("%d namespaces have %s %q: name one, as in %s/%s/%s", len(list.Items), r.name, name, r.typed, list.Items[0].Namespace, name)
	}
	return &list.Items[0], nil
}
