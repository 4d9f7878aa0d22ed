// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// location is where a subject belongs.
type location struct {
	hashrange.Place
	// contents is the hash of the objects in a Namespace, under the namespace key.
	contents *uint64
	// caveat is a sentence on what the answer assumes.
	caveat string
}

func (s *snapshot) locate(sub subject) (at location, _ error) {
	switch {
	case sub.obj == nil && sub.name != "" && s.Key == hashrange.Owner:
		return location{Place: hashrange.At(s.Key.HashKey(sub.namespace, sub.name)), caveat: "That is for a key. For a child that no controller reconciles, pass RESOURCE/NAME."}, nil
	case sub.obj == nil:
		hash, err := s.hashOfNamespace(sub.namespace)
		return location{Place: hashrange.At(hash), caveat: sub.caveat}, err
	case s.Key == hashrange.Namespace && sub.resource.name == "namespaces":
		contents, err := s.hashOfNamespace(sub.obj.GetName())
		if len(s.state.Table.NamespaceKeys) > 0 {
			return location{Place: hashrange.At(contents)}, err
		}
		return location{Place: hashrange.At(s.Key.HashKey("", sub.obj.GetName())), contents: &contents}, err
	}
	kinds := s.kinds()
	kind, known := kinds.Find(sub.resource.kind)
	switch {
	case s.Key == hashrange.Namespace, known:
	case len(kinds) > 0:
		return at, fmt.Errorf("%s neither reconciles nor divides %s, so no one replica has them", s.Component, sub.resource.name)
	default:
		return at, errors.New("no replica is running to say which types it divides")
	}
	at.Place = kinds.Locate(s.Key, kind, sub.obj)
	if !kind.Divided {
		at.Also = at.Hash // Every replica caches it.
	}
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
