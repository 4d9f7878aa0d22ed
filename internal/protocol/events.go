// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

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

// announce is for an Event about this replica's pod.
func (m *Machine) announce(reason, message string) {
	m.cfg.Recorder.Event(Event{Pod: m.cfg.Pod, PodUID: m.cfg.PodUID, Warning: reason != ReasonHandover, Reason: reason, Message: message})
}

// announceGain is for the taker to call. A giver may exit before its Event is sent.
func (m *Machine) announceGain(gained hashrange.Set, old *view) {
	m.cfg.Log.Info("Gained rows; reading them", "ranges", gained.String(), "epoch", m.view.table.Epoch)
	var givers []string
	for _, b := range old.buckets {
		if o := m.peers.seen[b.UID]; o != nil && o.pod != "" && old.shares[b.UID].Overlaps(gained) {
			givers = append(givers, o.pod)
		}
	}
	slices.Sort(givers)
	message := "Was assigned keys that had no owner"
	if len(givers) > 0 {
		message = "Took over keys from " + strings.Join(slices.Compact(givers), ", ")
	}
	m.announce(ReasonHandover, fmt.Sprintf("%s, at epoch %d of %s", message, m.view.table.Epoch, m.cfg.Component.TableName()))
}

// announceFencing is for the replica that has fenced b.
func (m *Machine) announceFencing(b *bucket) {
	e := Event{Pod: table.Holder(b.Lease), Warning: true, Reason: ReasonFenced}
	m.cfg.Log.Warn("Fenced a bucket whose Lease expired", "bucket", b.Name, "pod", e.Pod)
	m.cfg.Recorder.FencedPeer()
	if b.report != nil {
		e.PodUID = b.report.PodUID
	}
	e.Message = fmt.Sprintf("Did not renew its Lease %s within %v, so %s has fenced it, and its keys go to the other replicas", b.Name, table.Duration(b.Lease), m.cfg.Pod)
	m.cfg.Recorder.Event(e)
}

func (m *Machine) announceFenced(bucket string) {
	m.cfg.Log.Warn("The bucket Lease was fenced or deleted; cancelling reconciles and dropping every row", "bucket", bucket)
	m.cfg.Recorder.Fenced()
	m.announce(ReasonFenced, fmt.Sprintf("Found its Lease %s fenced or deleted, so it has cancelled its reconciles and will join again", bucket))
}

// shortage is what no replica has room for, and the remedy that this one has announced.
type shortage struct {
	table.Shortage
	remedy string
}

// announceShortage says when keys start and stop waiting for memory.
func (m *Machine) announceShortage() {
	var reports []*table.Report
	for _, b := range m.view.buckets {
		if m.staying(b) && m.fresh(b) {
			reports = append(reports, b.report)
		}
	}
	was, now, log := m.shortage, shortage{Shortage: table.ShortageOf(reports)}, m.cfg.Log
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
	switch own := m.view.bucket(m.identity.uid()); {
	case own == nil || own.report == nil || own.report.Memory.Waiting == 0:
	case now.Oversize > 0:
		now.remedy = "Raise the memory limit"
	case now.Replicas > 0:
		now.remedy = fmt.Sprintf("Replicas to add: %d", now.Replicas)
	}
	if now.remedy != "" && now.remedy != was.remedy {
		m.announce(ReasonNoRoom, "Some of its keys wait, because their objects fit in no replica's memory. "+now.remedy)
	}
	m.shortage = now
}
