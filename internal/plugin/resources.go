// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/knshard/knshard/internal/cache/census"
)

// resource is a type of object on the server.
type resource struct {
	name       string
	kind       schema.GroupKind
	namespaced bool
	client     metadata.Getter
}

// in ignores the namespace for a resource that has none, as kubectl does.
func (r resource) in(namespace string) metadata.ResourceInterface {
	if !r.namespaced {
		return r.client
	}
	return r.client.Namespace(namespace)
}

// resolve finds a resource by any name that kubectl knows it by.
func (a *app) resolve(name string) (resource, error) {
	client, err := a.metadataClient()
	if err != nil {
		return resource{}, err
	}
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
		return resource{}, fmt.Errorf(`the server has no resource %q: see "kubectl api-resources"`, name)
	} else if err != nil {
		return resource{}, err
	}
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return resource{}, err
	}
	return resource{
		name:       mapping.Resource.GroupResource().String(),
		kind:       kind.GroupKind(),
		namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace,
		client:     client.Resource(mapping.Resource),
	}, nil
}

func (a *app) metadataClient() (metadata.Interface, error) {
	cfg, err := a.flags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	return metadata.NewForConfig(cfg)
}

// namespaceClient needs no discovery, which a server in trouble is slow over.
func (a *app) namespaceClient() (metadata.ResourceInterface, error) {
	client, err := a.metadataClient()
	if err != nil {
		return nil, err
	}
	return client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}), nil
}

func (a *app) namespaces(ctx context.Context) (names []string, _ error) {
	client, err := a.namespaceClient()
	if err != nil {
		return nil, err
	}
	err = census.Each(ctx, client, "", nil, func(obj metav1.Object) { names = append(names, obj.GetName()) })
	return names, err
}
