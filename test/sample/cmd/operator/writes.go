// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/knshard/knshard/ctrlshard"
)

// configureWrites needs controller-runtime v0.25, which is newer than the one that this module is linted with.
func configureWrites(o *ctrl.Options) []ctrlshard.Option {
	o.Client.Cache = &client.CacheOptions{}
	reflect.ValueOf(o.Client.Cache).Elem().FieldByName("EnableReadYourWritesConsistency").Set(reflect.ValueOf(new(true)))
	return nil
}

// addWrites has /write say what went wrong, if a client does not read its own writes in a namespace.
func addWrites(o *operator) error {
	http.HandleFunc("/write", func(w http.ResponseWriter, req *http.Request) {
		ctx, cancel := context.WithTimeout(req.Context(), 45*time.Second)
		defer cancel()
		if err := o.writeAndRead(ctx, req.FormValue("namespace"), req.FormValue("name")); err != nil {
			fmt.Fprint(w, err)
		}
	})
	return nil
}

func (o *operator) writeAndRead(ctx context.Context, namespace, name string) error {
	// The cache's selector leaves this one out, so its write brings no event.
	if name == "unselected" {
		if err := o.client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: name}}); err != nil {
			return err
		}
		return o.client.List(ctx, &corev1.ConfigMapList{}, client.InNamespace(namespace))
	}
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: childLabels}}
	sees := func(want string) error {
		got := &corev1.ConfigMap{}
		err := errors.Join(
			client.IgnoreNotFound(o.client.Get(ctx, client.ObjectKeyFromObject(cm), got)),
			// This waits for every write.
			o.client.List(ctx, &corev1.ConfigMapList{}, client.InNamespace(namespace)),
		)
		if err == nil && got.ResourceVersion != want {
			return fmt.Errorf("a stale read: it has version %q, and has written %q", got.ResourceVersion, want)
		}
		return err
	}
	if err := o.client.Create(ctx, cm); err != nil {
		return err
	}
	for i := range 2 {
		if err := sees(cm.ResourceVersion); err != nil {
			return err
		}
		cm.Data = map[string]string{"turn": strconv.Itoa(i)}
		if err := o.client.Update(ctx, cm); err != nil {
			return err
		}
	}
	if err := o.client.Delete(ctx, cm); err != nil {
		return err
	}
	return sees("")
}
