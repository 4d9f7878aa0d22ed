// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// Event is something that happened to a pod, and that is worth a Kubernetes Event.
type Event struct {
	// Pod need not be this replica's. PodUID is empty if it is unknown.
	Pod    string
	PodUID types.UID

	Warning         bool
	Reason, Message string
}

// The reasons of Events. People filter by them, so they are part of the public interface.
const (
	ReasonHandover = "ShardHandover"
	ReasonFenced   = "ShardFenced"
	ReasonNoRoom   = "ShardNoRoom"
)

// announceGain is for the taker to call. A giver may exit before its Event is sent.
func (l *loop) announceGain(gained hashrange.Set, v, old *view, peers *peers) {
	var givers []string
	if old != nil {
		for _, b := range old.buckets {
			if o := peers.of(b); o != nil && o.pod != "" && !old.shares[b.UID].Intersect(gained).Empty() {
				givers = append(givers, o.pod)
			}
		}
	}
	message := "Was assigned keys that had no owner"
	if slices.Sort(givers); len(givers) > 0 {
		message = "Took over keys from " + strings.Join(slices.Compact(givers), ", ")
	}
	l.Recorder.Event(Event{Pod: l.Pod, PodUID: l.PodUID, Reason: ReasonHandover, Message: fmt.Sprintf("%s, at epoch %d of %s", message, v.table.Epoch, l.Component.TableName())})
}

// announceFencing is for the replica that has fenced b.
func (l *loop) announceFencing(b *bucket) {
	e := Event{Pod: table.Holder(b.Lease), Warning: true, Reason: ReasonFenced}
	if b.report != nil {
		e.PodUID = b.report.PodUID
	}
	e.Message = fmt.Sprintf("Did not renew its Lease %s within %v, so %s has fenced it, and its keys go to the other replicas", b.Name, table.Duration(b.Lease), l.Pod)
	l.Recorder.Event(e)
}

func (l *loop) announceFenced(bucket string) {
	l.Recorder.Event(Event{
		Pod: l.Pod, PodUID: l.PodUID, Warning: true, Reason: ReasonFenced,
		Message: fmt.Sprintf("Found its Lease %s fenced or deleted, so it has cancelled its reconciles and will join again", bucket),
	})
}

// noteShortage says when keys start and stop waiting for memory.
func (c *Coordinator) noteShortage(now table.Shortage, own *bucket) {
	was, log := c.shortage, c.loop.Log
	c.shortage = now
	if now.Replicas > 0 && now.Replicas != was.Replicas {
		log.Error("Some keys wait, because their objects fit in no replica's memory: add replicas, or raise the memory limit",
			"replicasNeeded", now.Replicas, "bytes", now.Bytes-now.Oversize)
	}
	if now.Oversize > 0 && was.Oversize == 0 {
		log.Error("Some keys wait, because objects that cannot be divided are too much for one replica's memory: raise the memory limit", "bytes", now.Oversize)
	}
	if now.Bytes == 0 && was.Bytes > 0 {
		log.Info("No key waits for memory any more")
	}

	// Every replica sees the shortage, and those whose keys wait announce it.
	var remedy string
	switch {
	case own == nil || own.report == nil || own.report.Memory.Waiting == 0:
	case now.Oversize > 0:
		remedy = "Raise the memory limit"
	case now.Replicas > 0:
		remedy = fmt.Sprintf("Replicas to add: %d", now.Replicas)
	}
	if remedy != "" && remedy != c.remedy {
		c.loop.Recorder.Event(Event{
			Pod: c.loop.Pod, PodUID: c.loop.PodUID, Warning: true, Reason: ReasonNoRoom,
			Message: "Some of its keys wait, because their objects fit in no replica's memory. " + remedy,
		})
	}
	c.remedy = remedy
}
