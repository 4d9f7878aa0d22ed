// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package relay

import (
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type ear []string

func (e *ear) Receive(request string) { *e = append(*e, request) }
func (e *ear) Missed()                { *e = append(*e, "missed") }

func TestGapsAreTold(t *testing.T) {
	r, heard := New(nil, "app", slog.New(slog.DiscardHandler)), &ear{}
	r.Register("mine", heard)
	for i, number := range []uint64{7, 8, 8, 10, 2} {
		r.hear(batch{number, map[string][]string{"mine": {strconv.Itoa(i)}, "another": {"x"}}}, i == 0)
	}
	if diff := cmp.Diff(&ear{"1", "missed", "3", "missed", "4"}, heard); diff != "" {
		t.Errorf("it heard (-want +got):\n%s", diff)
	}
}

func TestEveryRequestThatFitsIsInOneBatch(t *testing.T) {
	r := New(nil, "app", slog.New(slog.DiscardHandler))
	r.Send("c", strings.Repeat("x", maxBatch))
	const requests = 20_000
	for i := range 2 * requests {
		r.Send("c", strconv.Itoa(i%requests))
	}
	sent := 0
	for len(r.due) > 0 {
		<-r.due
		some := r.take()["c"]
		sent += len(some)
		if size := len(strings.Join(some, "")); size > maxBatch {
			t.Fatalf("a batch has %d bytes", size)
		}
	}
	if sent != requests {
		t.Errorf("%d of %d were sent", sent, requests)
	}
}
