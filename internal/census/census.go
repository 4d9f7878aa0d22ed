// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package census walks through all objects of a resource without holding them.
// A cold start places the first boundaries by its count, and so does "kubectl
// shard plan". Neither needs a snapshot, so a walk that outlasts the server's
// history goes on from where it was, in the newer data.
package census

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"

	"github.com/knshard/knshard/internal/paging"
)

// Each visits the metadata of every object that matches labelSelector, a page at a time.
// pageBytes is paging.Pager's MaxBytes.
func Each(ctx context.Context, resource metadata.ResourceInterface, labelSelector string, pageBytes int64, visit func(metav1.Object)) error {
	pager := paging.Pager{MaxBytes: pageBytes, List: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		opts.LabelSelector = labelSelector
		page, err := resource.List(ctx, opts)
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Continue != "" {
			opts.Continue = status.ErrStatus.Continue
			return resource.List(ctx, opts)
		}
		return page, err
	}}
	_, err := pager.Each(ctx, func(page runtime.Object) (int, error) {
		items := page.(*metav1.PartialObjectMetadataList).Items
		for i := range items {
			visit(&items[i])
		}
		return len(items), nil
	})
	return err
}
