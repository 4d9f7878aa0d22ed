// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// This file has TestOnCall's faults.

func shows(causes ...gaps.Cause) testimony {
	return testimony{causes: causes}
}

func mayNeedAPerson(causes ...gaps.Cause) testimony {
	return testimony{causes: causes, person: perhaps}
}

// of takes a fault that another test measures.
func of(inject func(*scene) time.Duration) func(*scene) {
	return func(s *scene) { inject(s) }
}

// during has the victim meet a rule while another replica hands its rows over.
func during(rule rig.Rule) func(*scene) {
	return func(s *scene) {
		s.proxy.Set(rule)
		s.Replicas[1].Stop()
	}
}

// createIdle makes enough Widgets for a move to be worth while.
func createIdle(c *rig.Cluster) int {
	return len(c.PopulateAs("idle", rig.Tenants(12), 4, samplev1.WidgetSpec{}))
}

func throttled() rig.Rule {
	return rig.Chain(rig.Delay(time.Second, 3*time.Second), rig.Scatter(0.3, apierrors.NewTooManyRequests("busy", 1)))
}

var errNotToday = apierrors.NewInternalError(errors.New("not today"))

// incidents are named by how their row in docs/failures.md begins.
var incidents = map[string]incident{
	"SIGTERM |":                   {cause: func(s *scene) { s.victim.Stop() }},
	"SIGKILL |":                   {quick: true, cause: func(s *scene) { s.victim.Kill() }, want: shows(gaps.NotRenewing)},
	"SIGKILL, at default timings": {timing: defaultTiming, cause: killAndTime, want: shows(gaps.NotRenewing)},
	"The container restarts": {replicas: 2, args: []string{"POD_UID=first"}, want: shows(gaps.NotRenewing), cause: func(s *scene) {
		s.victim.Kill()
		rig.Sleep(s.T, fifthTiming.lease*3/4)
		s.Leased("a", "POD_UID=first")
	}},
	"The rest cannot hold": {
		replicas: 2, prepare: createLarge, args: []string{limited},
		want: testimony{[]gaps.Cause{gaps.NotRenewing, gaps.NoRoom}, surely, []string{"ShardReplicasNeeded", "ShardRowsUnowned"}},
		cause: func(s *scene) {
			s.victim.Kill()
			rig.Sleep(s.T, untilItPages)
			s.Leased("c", "--passive", limited)
			s.WaitLevel(len(s.Widgets()), s.Live()...)
		},
	},
	"Every replica is gone": {
		quick: true, replicas: 1, want: testimony{[]gaps.Cause{gaps.NotRenewing}, surely, []string{"ShardNoReplicas"}},
		cause: func(s *scene) {
			s.victim.Kill()
			rig.Sleep(s.T, untilItPages/2)
			s.Leased("b", "--passive")
		},
	},
	// The replica that is cut off must not page, for the others have its keys.
	"Partition": {want: mayNeedAPerson(gaps.NotRenewing), cause: func(s *scene) {
		s.proxy.Set(rig.Partition)
		rig.Sleep(s.T, untilItPages+fifthTiming.deadline)
		s.proxy.Set(nil)
	}},
	"SIGSTOP": {want: shows(gaps.NotRenewing), cause: func(s *scene) {
		s.takeover(s.victim.Freeze)
		s.victim.Thaw()
	}},
	"One is killed, and another is stopped": {want: shows(gaps.NotRenewing), cause: func(s *scene) {
		s.victim.Kill()
		rig.Sleep(s.T, fifthTiming.lease/12)
		s.Replicas[1].Stop()
	}},
	"One is killed, and another half": {want: shows(gaps.NotRenewing), cause: func(s *scene) {
		s.victim.Kill()
		rig.Sleep(s.T, fifthTiming.lease/2)
		s.Replicas[1].Kill()
	}},
	// A key is stuck at each end of the hashes, since either end may move.
	"A reconcile never returns": {replicas: 1, args: []string{"--drain-limit=15s"}, want: shows(gaps.Draining), cause: func(s *scene) {
		for _, key := range []string{beside(s.keys[0], "stuck"), beside(s.keys[len(s.keys)-1], "stuck")} {
			rig.Check(s.T, s.CreateWidget(key, samplev1.WidgetSpec{Work: metav1.Duration{Duration: time.Hour}}))
		}
		s.Leased("b", "--passive").WaitForLog("Synced rows")
	}},
	"A new owner cannot list": {want: testimony{causes: []gaps.Cause{gaps.NotRenewing, gaps.CannotRead}, person: surely}, cause: of(forbidLists)},
	"A replica that is offered rows": {replicas: 1, prepare: createLarge, cause: func(s *scene) {
		var held atomic.Bool
		held.Store(true)
		proxy := s.Proxy()
		proxy.Set(holdReads(&held))
		taker := s.Leased("b", "--passive", proxy.Env)
		taker.WaitForLog("Was offered rows")
		rig.Sleep(s.T, fifthTiming.lease)
		taker.Kill()
		rig.Sleep(s.T, fifthTiming.lease)
	}},
	"A newcomer lacks the right": {cause: func(s *scene) {
		kubeconfig := s.Grant("short", rbacv1.PolicyRule{APIGroups: []string{"*"}, Verbs: []string{"*"}, Resources: []string{"configmaps", "leases"}},
			rbacv1.PolicyRule{APIGroups: []string{"*"}, Verbs: []string{"list"}, Resources: []string{"widgets"}})
		s.Leased("short", "KUBECONFIG="+kubeconfig).WaitForLog("cannot watch resource")
		rig.Sleep(s.T, fifthTiming.lease)
	}},
	"A sync stalls": {replicas: 1, want: testimony{causes: []gaps.Cause{gaps.CannotRead}, person: surely}, cause: func(s *scene) {
		stallASync(s)
		rig.Sleep(s.T, 2*fifthTiming.lease)
		s.Leased("next", "--passive")
	}},
	"The memory limit is resized": {replicas: 1, prepare: createLarge, want: mayNeedAPerson(gaps.NoRoom), cause: func(s *scene) {
		container := rig.NewContainer(s.T, 1<<30)
		s.WaitJoined(s.Leased("b", "--passive", container.Arg))
		s.victim.Stop()
		container.Resize(memoryLimit / 2)
		rig.Sleep(s.T, fifthTiming.lease)
		container.Resize(1 << 30)
	}},
	"A newcomer has no room": {replicas: 1, prepare: createLarge, cause: func(s *scene) {
		s.Leased("full", "--passive", "--whole-children", limited).WaitForLog("leaves no room for a share")
		rig.Sleep(s.T, fifthTiming.lease)
	}},
	"An informer is started": {replicas: 2, args: []string{"--habit=stopped-informer", "--habit=unserved-informer"}, cause: func(s *scene) {
		s.victim.WaitForLog("A sharded informer was stopped")
		s.Replicas[1].Stop()
		rig.Sleep(s.T, fifthTiming.lease)
	}},
	"A pod crashes again": {replicas: 2, cause: func(s *scene) {
		for began := time.Now(); time.Since(began) < 2*fifthTiming.lease; rig.Sleep(s.T, time.Second) {
			looper := s.Leased("looper", "--passive")
			looper.WaitForLog("Joined")
			looper.Kill()
		}
	}},

	"Requests take 1 to 3 s": {timing: defaultTiming, cause: func(s *scene) {
		s.proxy.Switch(rig.Chain(throttled(), rig.Scatter(0.1, apierrors.NewServiceUnavailable("busy"))))
		rig.Sleep(s.T, 2*defaultTiming.lease)
		s.proxy.Switch(nil)
	}},
	"One Lease request is never answered": {timing: defaultTiming, cause: func(s *scene) {
		rule, _ := rig.HangOnce(func(req *http.Request) bool {
			return rig.IsLeaseWrite(req) && strings.Contains(req.URL.Path, ".bucket-")
		})
		s.proxy.Switch(rule)
		rig.Sleep(s.T, defaultTiming.lease)
	}},
	"A replica joins while": {timing: defaultTiming, replicas: 2, prepare: createIdle, cause: func(s *scene) {
		joiner := s.Leased("c", "--passive", s.proxy.Env)
		joiner.WaitForLog("Starting configmap watcher")
		s.proxy.Switch(throttled())
		rig.EventuallyWithin(s.T, 5*defaultTiming.lease, "the newcomer owns Widgets", func() error { return positive(joiner.State().Owned) })
		s.proxy.Switch(nil)
	}},
	"Each write takes": {timing: defaultTiming, cause: func(s *scene) {
		s.proxy.Switch(rig.SlowLeaseWrites(5 * time.Second))
		s.victim.Stop()
	}},
	"SIGTERM on that server": {timing: defaultTiming, cause: func(s *scene) {
		s.proxy.Switch(throttled())
		s.victim.Stop()
	}},
	"SIGKILL while one request in five": {cause: of(killAmidErrors), want: shows(gaps.NotRenewing)},
	"A watch for gained rows":           {cause: of(watchWithNoHeaders), want: mayNeedAPerson(gaps.Reading)},
	"The server restarts": {
		want: testimony{[]gaps.Cause{unreachable}, perhaps, []string{"ShardRowsUnowned"}},
		cause: func(s *scene) {
			s.RestartServer(rig.GateOff, func() { rig.Sleep(s.T, untilItPages+fifthTiming.deadline) })
		},
	},
	"etcd is restored":                {cause: of(restoreWithAllAlive), want: mayNeedAPerson()},
	"The same, with one replica dead": {cause: of(restoreWithOneDead), want: mayNeedAPerson(gaps.NotRenewing)},
	"Lists and watches of one type": {
		replicas: 1, want: testimony{[]gaps.Cause{gaps.Stale}, surely, []string{"ShardCacheStale", "ShardRowsUnowned"}},
		cause: func(s *scene) {
			s.proxy.Set(func(w http.ResponseWriter, req *http.Request) bool {
				return strings.HasSuffix(req.URL.Path, "/configmaps") && rig.Refuse(w, errNotToday)
			})
			rig.Sleep(s.T, untilItPages+fifthTiming.deadline)
			s.proxy.Set(nil)
		},
	},
	"Watch history is compacted": {replicas: 2, cause: func(s *scene) {
		var refused atomic.Int32
		during(func(w http.ResponseWriter, req *http.Request) bool {
			return rig.IsWatch(req, "widgets") && refused.Add(1) < 3 && rig.Refuse(w, apierrors.NewResourceExpired("too old"))
		})(s)
	}},
	"A read takes longer": {
		replicas: 2, cluster: rig.Options{Forgetful: true}, want: mayNeedAPerson(), cause: during(smallSlowPages(4 * time.Second)),
	},
	"A continue token expires":   {replicas: 2, cause: during(expireContinueTokens)},
	"The server has no sharding": {cluster: rig.Options{Gate: rig.GateOff}, want: shows(gaps.NotRenewing), cause: func(s *scene) { s.victim.Kill() }},
	"A selector is refused": {cause: during(func(w http.ResponseWriter, req *http.Request) bool {
		return req.URL.Query().Has("shardSelector") && rig.LimitURL(0)(w, req)
	})},
	"A read outside the share fails": {replicas: 2, cause: func(s *scene) {
		var refused atomic.Int32
		s.proxy.Switch(func(w http.ResponseWriter, req *http.Request) bool {
			return strings.Contains(req.URL.Path, "/namespaces/tenant-") && rig.IsList(req, "widgets") && refused.Add(1) > 0 && rig.Refuse(w, errNotToday)
		})
		rig.Check(s.T, s.PatchWidget(s.keysOf(s.victim)[0], fmt.Sprintf(`{"spec":{"peer":%q}}`, s.keysOf(s.Replicas[1])[0])))
		rig.Eventually(s.T, "lookups have failed", func() error { return positive(int(refused.Load()) - 30) })
	}},
	"The CRD of a sharded duck": {
		replicas: 2, cluster: rig.Options{CRDs: sinksCRD()}, args: []string{"--ducks=" + sinks.Resource + "." + sinks.Version + "." + sinks.Group},
		cause: func(s *scene) {
			crds := apiextensions.NewForConfigOrDie(s.Config).ApiextensionsV1().CustomResourceDefinitions()
			rig.Check(s.T, crds.Delete(s.T.Context(), sinks.GroupResource().String(), metav1.DeleteOptions{}))
			s.victim.WaitForLog("cannot read; retrying")
			rig.Sleep(s.T, 2*fifthTiming.deadline)
		},
	},
	"A proxy strips selectors": {cause: during(func(_ http.ResponseWriter, req *http.Request) bool {
		rig.SetQuery(req, "shardSelector", "")
		rig.SetQuery(req, "fieldSelector", "")
		return false
	})},
	"A namespace is created": {cluster: rig.Options{Gate: rig.GateOff}, cause: func(s *scene) {
		s.Replicas[1].Terminate()
		for _, name := range scattered(10) {
			s.CreateNamespaces(name)
			s.RemoveNamespace(name)
			s.WaitResumed(s.Populate([]string{name}, 1, samplev1.WidgetSpec{}), time.Time{}, s.Replicas...)
		}
	}},

	"An object cannot be decoded": {want: testimony{[]gaps.Cause{gaps.Undecodable}, surely, []string{"ShardObjectUndecodable"}}, cause: func(s *scene) {
		bad := beside(s.keys[0], "bad")
		createUndecodable(s.Cluster, bad)
		rig.Sleep(s.T, untilItPages)
		rig.Check(s.T, s.PatchWidget(bad, `{"spec":{"every":"24h"}}`))
	}},
	"A transform fails": {replicas: 2, args: []string{"--habit=picky-transform"}, want: testimony{person: surely}, cause: func(s *scene) {
		bad := beside(s.keysOf(s.victim)[0], "bad")
		rig.Check(s.T, s.CreateWidget(bad, samplev1.WidgetSpec{}))
		rig.Check(s.T, s.PatchWidget(bad, untransformable))
		rig.Sleep(s.T, fifthTiming.lease)
		s.victim.Stop()
		rig.Sleep(s.T, fifthTiming.lease)
		rig.Check(s.T, s.PatchWidget(bad, transformable))
	}},
	"Every Lease is deleted": {cause: of(deleteLeases), want: shows(gaps.TableLost)},
	"One of stock's election Leases is deleted": {cause: func(s *scene) {
		rig.Check(s.T, s.Leases().Delete(s.T.Context(), s.ListLeases(table.RoleGuard)[0].Name, metav1.DeleteOptions{}))
		rig.Sleep(s.T, fifthTiming.lease)
	}},
	"A ResourceQuota": {cause: func(s *scene) {
		fillQuota(s.Cluster)
		s.Leased("late", "--passive").WaitForLog(quotaName)
		rig.Sleep(s.T, fifthTiming.lease)
	}},
	"The table is edited": {cause: of(garbleTable), want: shows(gaps.TableLost)},
	"A bucket's report is unreadable": {want: testimony{person: surely}, cause: func(s *scene) {
		const sample table.Component = "sample"
		_, err := s.Leases().Create(s.T.Context(), &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: sample.BucketName("x"), Labels: sample.Labels(table.RoleBucket), Annotations: map[string]string{table.ReportAnnotation: "{"}},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("x"), LeaseDurationSeconds: new(int32(12)), RenewTime: new(metav1.NowMicro())},
		}, metav1.CreateOptions{})
		rig.Check(s.T, err)
		rig.Sleep(s.T, fifthTiming.lease)
	}},

	"A rollback to stock, and a rollout from it": {quick: true, replicas: 1, want: mayNeedAPerson(stockHasIt, gaps.AfterStock), cause: func(s *scene) {
		stock := s.Replica("stock", "--passive")
		stock.WaitForLog("Started workers")
		s.victim.Stop()
		s.WaitResumed(s.keys, time.Now().Add(fifthTiming.lease/2), stock)
		// Stock's Lease has no label on a first rollout.
		guard := s.ListLeases(table.RoleGuard)[0].Name
		_, err := s.Leases().Patch(s.T.Context(), guard, types.MergePatchType, []byte(`{"metadata":{"labels":null}}`), metav1.PatchOptions{})
		rig.Check(s.T, err)
		s.WaitJoined(s.Leased("b", "--passive"))
		rig.Sleep(s.T, fifthTiming.lease)
		stock.Stop()
	}},
}

// killAndTime logs how soon a death shows, which the witness holds to two renewals.
func killAndTime(s *scene) {
	s.victim.Kill()
	killed := time.Now()
	rig.Eventually(s.T, "the metrics show the death", func() error {
		metrics, err := s.Replicas[1].Scrape(s.T.Context())
		return errors.Join(err, equal(metrics.Positive("rows_unowned"), true))
	})
	s.T.Logf("it showed after %.1f s", time.Since(killed).Seconds())
}
