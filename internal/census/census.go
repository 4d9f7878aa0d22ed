// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package census walks through all objects of a resource without holding them.
package census

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"
)

// Each visits the metadata of every object that matches labelSelector, a page at a time.
func Each(ctx context.Context, resource metadata.ResourceInterface, labelSelector string, visit func(metav1.Object)) error {
	p := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return resource.List(ctx, opts)
	})
	p.PageBufferSize = 1
	return p.EachListItem(ctx, metav1.ListOptions{LabelSelector: labelSelector}, func(obj runtime.Object) error {
		visit(obj.(metav1.Object))
		return nil
	})
}
