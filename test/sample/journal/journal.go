// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package journal records what a sample replica did, so that tests can judge
// replicas by their reconcilers' own word.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log"
	"math"
	"os"
	"time"
)

// Event is a kind of entry.
type Event string

// The events.
const (
	Start     Event = "start"     // a reconcile began
	End       Event = "end"       // it returned
	Cancelled Event = "cancelled" // it returned with its context cancelled
	Deleted   Event = "deleted"   // a delete handler fired, for a Widget or its child
	Observed  Event = "observed"  // ObserveDeletion was called
	Finalized Event = "finalized" // FinalizeKind was called
	NoChild   Event = "no-child"  // a child that another replica created was not in the cache
	Promoted  Event = "promoted"  // Promote enqueued the key
	Demoted   Event = "demoted"   // Demote's bucket had the key, which Promote had enqueued
	PeerFound Event = "peer-found"
	PeerGone  Event = "peer-not-found"
)

// Entry is one line of a journal.
type Entry struct {
	Time  time.Time `json:"time"`
	Event Event     `json:"event"`
	Key   string    `json:"key"`
}

// Writer appends to a journal. A nil Writer records nothing.
type Writer struct {
	file *os.File
}

// Create opens a new journal.
func Create(path string) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY|os.O_APPEND, 0o600)
	return &Writer{file}, err
}

// Record writes an entry without buffering, so that it survives SIGKILL.
func (w *Writer) Record(event Event, key string) {
	if w == nil {
		return
	}
	if err := json.NewEncoder(w.file).Encode(Entry{time.Now(), event, key}); err != nil {
		log.Fatal("Writing the journal: ", err)
	}
}

// Read returns the whole entries from offset on, and the offset after them.
func Read(path string, offset int64) ([]Entry, int64, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, offset, nil
	} else if err != nil {
		return nil, offset, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.NewSectionReader(file, offset, math.MaxInt64-offset))
	if err != nil {
		return nil, offset, err
	}
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	var entries []Entry
	for line := range bytes.Lines(data) {
		var e Entry
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, offset, err
		}
		entries = append(entries, e)
	}
	return entries, offset + int64(len(data)), nil
}
