// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/knshard/knshard/internal/cache/paging"
)

// This file lists objects.

// pageSize bounds the objects that are in memory at once.
const pageSize = 2000

// selectors are as the user typed them.
type selectors struct {
	labels, fields string
}

func (s *selectors) addLabels(text string) {
	s.labels = strings.Trim(s.labels+","+strings.TrimSpace(text), ",")
}

func (s *selectors) check() error {
	if _, err := labels.Parse(s.labels); err != nil {
		return fmt.Errorf("the label selector %.200q is not valid: %w", s.labels, err)
	}
	if _, err := fields.ParseSelector(s.fields); err != nil {
		return fmt.Errorf("the field selector %.200q is not valid: %w", s.fields, err)
	}
	return nil
}

// namespace returns the one to list. A list of all that selects one namespace can lose every page but its first.
func (s *selectors) namespace(r resource, given string) string {
	if !r.namespaced {
		return metav1.NamespaceNone
	}
	parsed, err := fields.ParseSelector(s.fields)
	if given != metav1.NamespaceAll || err != nil {
		return given
	}
	selected, _ := parsed.RequiresExactMatch("metadata.namespace")
	return selected
}

func (r resource) eachObject(ctx context.Context, namespace string, s selectors, visit func(*unstructured.Unstructured) error) error {
	return each(ctx, r.objects.Namespace(s.namespace(r, namespace)).List, s, visit)
}

func (r resource) metadata(ctx context.Context, namespace string, s selectors) (all []*metav1.PartialObjectMetadata, _ error) {
	err := each(ctx, r.in(s.namespace(r, namespace)).List, s, func(obj *metav1.PartialObjectMetadata) error {
		obj.ManagedFields = nil
		all = append(all, obj)
		return nil
	})
	return all, err
}

func each[List, Item runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), s selectors, visit func(Item) error) error {
	pager := paging.Pager{MaxPage: pageSize, List: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		opts.LabelSelector = s.labels
		opts.FieldSelector = s.fields
		return list(ctx, opts)
	}}
	_, err := pager.Each(ctx, func(page runtime.Object) error {
		return meta.EachListItem(page, func(item runtime.Object) error { return visit(item.(Item)) })
	})
	return err
}
