// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package census walks through all objects of a resource without holding them.
// A cold start places the first boundaries by its count.
package census

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"

	"github.com/knshard/knshard/internal/cache/paging"
)

// Each visits the metadata of every object that matches labelSelector, a page at a time.
// budget may be nil.
func Each(ctx context.Context, resource metadata.ResourceInterface, labelSelector string, budget *paging.Budget, visit func(metav1.Object)) error {
	pager := paging.Pager{Budget: budget, List: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		opts.LabelSelector = labelSelector
		return resource.List(ctx, opts)
	}}
	_, err := pager.Each(ctx, func(page runtime.Object) error {
		items := page.(*metav1.PartialObjectMetadataList).Items
		for i := range items {
			visit(&items[i])
		}
		return nil
	})
	return err
}
