// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package census

import (
	"context"
	"strconv"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
)

// server has objects with no content. Like the real one, it walks all that is left for each page.
type server struct {
	metadata.ResourceInterface
	objects, walked int
	// expire refuses every other continue token, and offers one for newer data.
	expire, expired bool
}

func (s *server) List(_ context.Context, opts metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	if s.expired = s.expire && !s.expired && opts.Continue != ""; s.expired {
		err := apierrors.NewResourceExpired("too old")
		err.ErrStatus.Continue = opts.Continue
		return nil, err
	}
	from, _ := strconv.Atoi(opts.Continue)
	left := s.objects - from
	s.walked += left
	page := &metav1.PartialObjectMetadataList{Items: make([]metav1.PartialObjectMetadata, min(left, int(opts.Limit)))}
	if len(page.Items) < left {
		page.Continue = strconv.Itoa(from + len(page.Items))
	}
	return page, nil
}

func (s *server) wantCounted(t *testing.T) {
	t.Helper()
	visits := 0
	if err := Each(t.Context(), s, "", nil, func(metav1.Object) { visits++ }); err != nil || visits != s.objects {
		t.Errorf("visited %d of %d objects, %v", visits, s.objects, err)
	}
}

func TestServersWorkIsNotQuadratic(t *testing.T) {
	small, large := &server{objects: 50_000}, &server{objects: 500_000}
	small.wantCounted(t)
	large.wantCounted(t)
	if growth := large.walked / small.walked; growth > 20 {
		t.Errorf("ten times the objects is %d times the server's work", growth)
	}
}

func TestCountOutlastsTheServersHistory(t *testing.T) {
	(&server{objects: 2000, expire: true}).wantCounted(t)
}
