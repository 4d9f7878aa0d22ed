// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/restmapper"
)

// resource is a type of object on the server.
type resource struct {
	// name is the full one, and typed is as the user spelt it.
	name, typed string
	kind        schema.GroupKind
	namespaced  bool
	client      metadata.Getter
	objects     dynamic.NamespaceableResourceInterface
}

// in ignores the namespace for a resource that has none, as kubectl does.
func (r resource) in(namespace string) metadata.ResourceInterface {
	if !r.namespaced {
		return r.client
	}
	return r.client.Namespace(namespace)
}

var errNoResource = errors.New("the server has no resource")

// resolveAll takes lists of names, and of categories such as "all". It returns each resource once.
func (a *app) resolveAll(lists ...string) (resources []resource, _ error) {
	discovery, err := a.flags.ToDiscoveryClient()
	if err != nil {
		return nil, err
	}
	for name := range strings.FieldsFuncSeq(strings.Join(lists, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		names := []string{name}
		if members, ok := restmapper.NewDiscoveryCategoryExpander(discovery).Expand(strings.ToLower(name)); ok {
			names = nil
			for _, member := range members {
				names = append(names, member.String())
			}
		}
		for _, name := range names {
			r, err := a.resolve(name)
			if err != nil {
				return nil, err
			}
			if !slices.ContainsFunc(resources, func(other resource) bool { return other.name == r.name }) {
				resources = append(resources, r)
			}
		}
	}
	return resources, nil
}

// resolve finds a resource by any name that kubectl knows it by.
func (a *app) resolve(name string) (resource, error) {
	mapper, err := a.flags.ToRESTMapper()
	if err != nil {
		return resource{}, err
	}
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(name))
	kind, err := mapper.KindFor(unversioned.WithVersion(""))
	if err != nil && versioned != nil {
		kind, err = mapper.KindFor(*versioned)
	}
	if meta.IsNoMatchError(err) {
		return resource{}, fmt.Errorf(`%w %.100q: see "kubectl api-resources"`, errNoResource, name)
	} else if err != nil {
		return resource{}, err
	}
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return resource{}, err
	}
	r, err := a.newResource(mapping.Resource)
	r.typed = name
	r.kind = kind.GroupKind()
	r.namespaced = mapping.Scope.Name() == meta.RESTScopeNameNamespace
	return r, err
}

func (a *app) newResource(name schema.GroupVersionResource) (resource, error) {
	cfg, err := a.flags.ToRESTConfig()
	if err != nil {
		return resource{}, err
	}
	client, err := metadata.NewForConfig(cfg)
	if err != nil {
		return resource{}, err
	}
	objects, err := dynamic.NewForConfig(cfg)
	if err != nil {
		return resource{}, err
	}
	return resource{name: name.GroupResource().String(), client: client.Resource(name), objects: objects.Resource(name)}, nil
}

// namespaceResource needs no discovery, which a server in trouble is slow over.
func (a *app) namespaceResource() (resource, error) {
	return a.newResource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"})
}

func (a *app) namespaces(ctx context.Context) (names []string, _ error) {
	r, err := a.namespaceResource()
	if err != nil {
		return nil, err
	}
	all, err := r.metadata(ctx, metav1.NamespaceNone, selectors{})
	for _, obj := range all {
		names = append(names, obj.Name)
	}
	return names, err
}
