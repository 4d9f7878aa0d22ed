// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package eventing

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/test/internal/eventing"
)

// outcome is something that must hold at the end of every phase, whatever stock does.
type outcome struct {
	name  string
	check func(*run) error
}

// stored are the outcomes that the objects show.
var stored = []outcome{
	{"SinkBindings are ready", eachTenant((*run).bindingIsReady)},
	{"a Broker's config is in another namespace", eachTenant((*run).configuredBrokerIsReady)},
	{"each Namespace gets a default Broker", eachTenant((*run).hasDefaultBroker)},
	{"one RoleBinding lists subjects from every namespace", eachTenant((*run).isSubject)},
	{"the sources' controller tidies EventTypes", eachTenant((*run).eventTypesAreTidy)},
	{"a Trigger follows its Broker in another namespace", eachTenant(triggerIsReady("linked"))},
	{"a Trigger is created before its Broker in another namespace", eachTenant(triggerIsReady("early"))},
	{"a Trigger is created after its Broker in another namespace", eachTenant(triggerIsReady("later"))},
	{"a Subscription's Channel is in another namespace", eachTenant((*run).subscriptionIsReady)},
}

// probed are the outcomes that take a look at each replica. That disturbs a run, so it waits for the others.
var probed = []outcome{
	{"every replica of the webhook puts K_SINK into Jobs", (*run).everyWebhookInjects},
	{"the sources' controller runs on one replica", (*run).oneSourceController},
}

func (r *run) failures(outcomes []outcome) (failures []error) {
	for _, o := range outcomes {
		if err := o.check(r); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", o.name, err))
		}
	}
	return failures
}

func eachTenant(check func(*run, tenant) error) func(*run) error {
	return func(r *run) error {
		var failures []error
		for _, t := range r.tenants() {
			if err := check(r, t); err != nil {
				failures = append(failures, err)
			}
		}
		if len(failures) == 0 {
			return nil
		}
		return fmt.Errorf("%d of %d tenants fail, such as: %w", len(failures), len(r.Tenants), failures[0])
	}
}

// ready returns nil if the object is ready, and has want at a path in its status.
func (r *run) ready(kind, namespace, name, want string, path ...string) error {
	obj, err := r.Get(kind, namespace, name)
	if err != nil {
		return err
	}
	if got := obj.Text(append([]string{"status"}, path...)...); got != want {
		return cmp.Or(obj.Ready(), fmt.Errorf("%s has %q at %v, and not %q", obj.Key(), got, path, want))
	}
	return obj.Ready()
}

func (r *run) bindingIsReady(t tenant) error {
	return r.ready("SinkBinding", t.Name(), "jobs", t.Sink(), "sinkUri")
}

func (r *run) configuredBrokerIsReady(t tenant) error {
	return r.ready("Broker", t.Name(), "shared", t.DeadLetters(), "deadLetterSinkUri")
}

func (r *run) subscriptionIsReady(t tenant) error {
	return r.ready("Subscription", t.Name(), "linked", t.Sink(), "physicalSubscription", "subscriberUri")
}

func triggerIsReady(name string) func(*run, tenant) error {
	return func(r *run, t tenant) error {
		for _, trigger := range t.Triggers() {
			if trigger.Name == name && !trigger.waiting {
				return r.ready("Trigger", t.Name(), name, t.DeadLetters(), "deadLetterSinkUri")
			}
		}
		return nil
	}
}

func (r *run) hasDefaultBroker(t tenant) error {
	broker, err := r.Get("Broker", t.Name(), "default")
	if err != nil {
		return err
	}
	if r.deleted.Has(broker.GetUID()) {
		return errors.New(broker.Key() + " is the one that was deleted")
	}
	return broker.Ready()
}

func (r *run) isSubject(t tenant) error {
	binding, err := r.Get("RoleBinding", eventing.System, "eventing-auth-proxy")
	if err != nil {
		return err
	}
	listed := false
	for _, subject := range binding.Items("subjects") {
		listed = listed || subject.Text("namespace") == t.Name()
	}
	if listed != t.HasIntegrationSink() {
		return fmt.Errorf("%s has an IntegrationSink: %t, and a subject: %t", t.Name(), t.HasIntegrationSink(), listed)
	}
	return nil
}

func (r *run) eventTypesAreTidy(t tenant) error {
	var got, want int
	if t.HasEventType() {
		want = 1
	}
	for _, eventType := range r.List("EventType") {
		if eventType.GetNamespace() == t.Name() {
			got++
		}
	}
	if got != want {
		return fmt.Errorf("%s has %d EventTypes, and not %d", t.Name(), got, want)
	}
	return nil
}

var startsSourceController = regexp.MustCompile(`Starting Source Duck Controller.*pingsources`)

func (r *run) oneSourceController() error {
	var running []string
	for _, pod := range r.Controller.Pods {
		if startsSourceController.MatchString(pod.Log()) {
			running = append(running, pod.Name)
		}
	}
	if len(running) != 1 {
		return fmt.Errorf("it runs on %v", running)
	}
	return nil
}

func (r *run) everyWebhookInjects() error {
	var failures []error
	for _, pod := range r.Webhook.Pods {
		r.Webhook.Through(pod, func() {
			if err := eachTenant((*run).jobGetsSink)(r); err != nil {
				failures = append(failures, fmt.Errorf("on %s, %w", pod.Name, err))
			}
		})
	}
	return errors.Join(failures...)
}

// jobGetsSink makes a dry run, whose answer only admission can have changed.
func (r *run) jobGetsSink(t tenant) error {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "job", Labels: map[string]string{"phase": t.Phase.String()}}}
	job.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "job", Image: "example.com/job"}}}
	var created *batchv1.Job
	err := admitted(func() (err error) {
		created, err = r.Kube.BatchV1().Jobs(t.Name()).Create(r.t.Context(), job, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	if err != nil {
		return err
	}
	env := created.Spec.Template.Spec.Containers[0].Env
	for _, v := range env {
		if v.Name == "K_SINK" && v.Value == t.Sink() {
			return nil
		}
	}
	return fmt.Errorf("a Job in %s got the variables %v", t.Name(), env)
}
