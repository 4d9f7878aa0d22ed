// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/knshard/knshard/internal/pure/filtering"
)

const (
	// Version is the latest format that this release reads. It is written only for a
	// table with NamespaceKeys, which a replica must not follow if it does not know of them.
	Version = 3
	// usualVersion is written for all else.
	usualVersion = 2
)

// ErrVersion is wrapped by the error for a format that a later release wrote.
var ErrVersion = errors.New("unknown format version")

// Hash is stored as text, because JSON numbers lose precision past 53 bits.
type Hash uint64

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "0x%016x", uint64(h)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	digits, ok := strings.CutPrefix(string(text), "0x")
	n, err := strconv.ParseUint(digits, 16, 64)
	if !ok || err != nil {
		return fmt.Errorf("%.32q is not a 64-bit hash such as 0x8000000000000000", text)
	}
	*h = Hash(n)
	return nil
}

type header struct {
	Version int `json:"version"`
}

type storedTable struct {
	header
	Table
}

// Encode returns the table as it is stored.
func (t Table) Encode() string {
	if len(t.NamespaceKeys) > 0 {
		return encode(storedTable{header{Version}, t})
	}
	return encode(storedTable{header{usualVersion}, t})
}

// Encode returns the report as it is stored.
func (r *Report) Encode() string {
	return encode(struct {
		header
		*Report
	}{header{usualVersion}, r})
}

func encode[T any](v T) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // Neither type has a value that JSON cannot hold.
	}
	return string(data)
}

func (h header) version() int {
	return h.Version
}

// decode judges the version first: a later one may give fields other types.
func decode[T interface{ version() int }](text string) (v T, err error) {
	err = json.Unmarshal([]byte(text), &v)
	h := header{v.version()}
	if err != nil {
		// The error may have stopped it short of the version.
		if err := json.Unmarshal([]byte(text), &h); err != nil {
			return v, err
		}
	}
	switch {
	case h.Version < 1:
		return v, errors.New("it has no version")
	case h.Version > Version:
		return v, fmt.Errorf("%w %d; this release reads up to %d", ErrVersion, h.Version, Version)
	}
	return v, err
}

// Decode reads a stored table. It ignores fields that it does not know.
func Decode(text string) (Table, error) {
	stored, err := decode[storedTable](text)
	t := stored.Table
	switch {
	case err != nil:
		return Table{}, err
	case !t.Key.Valid():
		return Table{}, fmt.Errorf("%.32q is not a shard key", t.Key)
	case len(t.Rows) == 0 || t.Rows[0].Start != 0:
		return Table{}, errors.New("no row starts at 0")
	}
	for i, row := range t.Rows {
		if row.Bucket == "" {
			return Table{}, fmt.Errorf("row %d has no bucket", i)
		}
		if i > 0 && row.Start <= t.Rows[i-1].Start {
			return Table{}, fmt.Errorf("row %d does not start after row %d", i, i-1)
		}
	}
	t.Rows = merge(t.Rows)
	return t, nil
}

// DecodeReport reads a stored report. It ignores fields that it does not know.
func DecodeReport(text string) (*Report, error) {
	stored, err := decode[struct {
		header
		Report
		Fallback bool `json:"fallback"`
	}](text)
	if err != nil {
		return nil, err
	}
	r := &stored.Report
	// In version 1 a report may have only that flag to say how it filters.
	if stored.Version == 1 && r.Filtering == "" {
		r.Filtering = filtering.ByRange
		if stored.Fallback {
			r.Filtering = filtering.InClient
		}
	}
	if err := r.validate(); err != nil {
		return nil, err
	}
	return r, nil
}

// maxAmount keeps sums of bytes, and of work, far from overflowing.
const maxAmount = 1 << 48

func (r *Report) validate() error {
	spans := slices.Concat(r.Synced, r.Claims, r.Warm, r.Memory.Parked)
	loads := []Load{
		{Objects: r.Largest}, {Objects: r.Smallest}, r.Heaviest, r.Lightest, {Work: r.WorkNoise},
		{Bytes: r.Memory.Capacity}, {Bytes: r.Memory.Room}, {Bytes: r.Memory.Waiting}, {Bytes: r.Memory.Oversize},
	}
	for _, p := range r.Paused {
		spans = append(spans, p.Ranges...)
	}
	for _, o := range r.Offers {
		spans = append(spans, o.Ranges...)
		loads = append(loads, o.Load)
	}
	for _, s := range slices.Concat(r.Load, r.Memory.Seen) {
		loads = append(loads, s.Load)
	}
	if slices.ContainsFunc(spans, func(s Span) bool { return s.First > s.Last }) {
		return errors.New("a range ends before it starts")
	}
	for _, l := range loads {
		if l.Objects < 0 || l.Objects > math.MaxInt32 {
			return fmt.Errorf("%d is not a number of objects", l.Objects)
		}
		if min(l.Bytes, l.Work) < 0 || max(l.Bytes, l.Work) > maxAmount {
			return fmt.Errorf("%d bytes and %d of work are not a load", l.Bytes, l.Work)
		}
	}
	return nil
}
