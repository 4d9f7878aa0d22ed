// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package eventing

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/test/internal/rig"
)

// WaitDivided waits until the tenants are divided among the live replicas of
// each of programs, and have stopped moving. It returns how many each replica has.
func (c *Cluster) WaitDivided(programs ...*Program) (tenants map[string]int) {
	c.T.Helper()
	var since time.Time
	rig.Eventually(c.T, "the tenants are divided", func() error {
		now, err := c.division(programs)
		if err != nil || !maps.Equal(now, tenants) {
			tenants = now
			since = time.Now()
		}
		if err == nil && time.Since(since) < 3*retryPeriod {
			return fmt.Errorf("they are still moving: %v", tenants)
		}
		return err
	})
	return tenants
}

func (c *Cluster) division(programs []*Program) (map[string]int, error) {
	leases := c.ListLeases("")
	tenants := map[string]int{}
	for _, p := range programs {
		rows, err := p.table(leases)
		if err != nil {
			return nil, err
		}
		pods, err := p.buckets(leases)
		if err != nil {
			return nil, err
		}
		for bucket := range rows.Shares() {
			if pods[bucket] == "" {
				return nil, fmt.Errorf("a row of %s has no live owner", p.Deployment)
			}
		}
		for _, tenant := range c.Tenants {
			tenants[pods[rows.Owner(hashrange.Hash(tenant))]]++
		}
		for _, pod := range p.Pods {
			if tenants[pod.Name] == 0 {
				return nil, fmt.Errorf("%s has no tenant", pod.Name)
			}
		}
	}
	return tenants, nil
}

func (p *Program) table(leases []coordinationv1.Lease) (table.Table, error) {
	name := table.Component(p.component).TableName()
	i := slices.IndexFunc(leases, func(l coordinationv1.Lease) bool { return l.Name == name })
	if i < 0 {
		return table.Table{}, errors.New(p.Deployment + " has no table")
	}
	return table.Decode(leases[i].Annotations[table.TableAnnotation])
}

// buckets returns the name of the live replica that holds each bucket.
func (p *Program) buckets(leases []coordinationv1.Lease) (map[types.UID]string, error) {
	pods := map[types.UID]string{}
	for _, pod := range p.Pods {
		i := slices.IndexFunc(leases, func(l coordinationv1.Lease) bool {
			return l.Labels[table.RoleLabel] == table.RoleBucket && table.Holder(&l) == pod.Name
		})
		if i < 0 {
			return nil, errors.New(pod.Name + " holds no bucket")
		}
		pods[leases[i].UID] = pod.Name
	}
	return pods, nil
}
