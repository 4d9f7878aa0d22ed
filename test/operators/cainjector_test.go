// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package operators

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/util/cert"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/test/internal/rig"
)

func TestCAInjector(t *testing.T) {
	t.Parallel()
	variants := maps.Clone(sharded)
	variants["by owner"] = variant{rig.GateOn, []string{"--by-owner"}}
	compare(t, installInjector, variants)
}

// injector has two webhook configurations for each namespace. One has its CA from a Secret there, and the other from a Certificate.
type injector struct {
	*rig.Cluster
	program string
	// seen has every CA that each has been given.
	seen outcomes
}

const injectables = `
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {namespace: %[1]s, name: serving}
spec: {secretName: serving, issuerRef: {name: none}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: %[1]s-from-secret
  annotations: {cert-manager.io/inject-ca-from-secret: %[1]s/direct}
webhooks:
- {name: idle.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://127.0.0.1:1"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: %[1]s-from-certificate
  annotations: {cert-manager.io/inject-ca-from: %[1]s/serving}
webhooks:
- {name: idle.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://127.0.0.1:1"}}
`

const caSources = `
apiVersion: v1
kind: Secret
metadata:
  namespace: %[1]s
  name: direct
  annotations: {cert-manager.io/allow-direct-injection: "true"}
stringData: {ca.crt: %[2]q}
---
apiVersion: v1
kind: Secret
metadata:
  namespace: %[1]s
  name: serving
  annotations: {cert-manager.io/certificate-name: serving}
stringData: {ca.crt: %[2]q}
`

func installInjector(c *rig.Cluster) subject {
	source := rig.ModuleDir(c.T, module, "github.com/cert-manager/cert-manager")
	rig.Check(c.T, c.Apply(rig.ReadManifests(c.T, source, "deploy/crds/cert-manager.io_certificates.yaml")...))
	for _, namespace := range namespaces {
		rig.Eventually(c.T, "Certificates are served", func() error { return c.Apply(rig.Decode(c.T, fmt.Appendf(nil, injectables, namespace))...) })
	}
	return &injector{c, rig.Build(c.T, module, "./cmd/cainjector", "cainjector"), outcomes{}}
}

func (i *injector) start(name string, args ...string) *rig.Replica {
	return i.Run(name, i.program, args...)
}

func (*injector) retire(*rig.Replica) {}

// round rotates every CA, half before meanwhile and half after.
func (i *injector) round(name string, meanwhile func()) {
	for n, namespace := range namespaces {
		if n == len(namespaces)/2 {
			meanwhile()
		}
		rig.Check(i.T, i.Apply(rig.Decode(i.T, fmt.Appendf(nil, caSources, namespace, authority(i.T, name, namespace)))...))
	}
	rig.Eventually(i.T, "every CA of the round "+name+" is injected", func() error {
		list, err := i.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations().List(i.T.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, config := range list.Items {
			namespace, _, _ := strings.Cut(config.Name, "-from-")
			bundle := config.Webhooks[0].ClientConfig.CABundle
			if !bytes.Contains(bundle, bytes.TrimSpace([]byte(authority(i.T, name, namespace)))) {
				return fmt.Errorf("%s lacks it", config.Name)
			}
			i.seen[config.Name+" after "+name] = string(bundle)
		}
		return nil
	})
}

func (i *injector) outcomes() outcomes {
	return i.seen
}

// authorities has the same certificate for every run of a round.
var authorities sync.Map

func authority(t rig.T, round, namespace string) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Check(t, err)
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: round + "." + namespace}, key)
	rig.Check(t, err)
	text, err := cert.EncodeCertificates(ca)
	rig.Check(t, err)
	first, _ := authorities.LoadOrStore(ca.Subject.CommonName, string(text))
	return first.(string)
}
