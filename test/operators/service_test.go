// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package operators

import (
	"encoding/base64"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/knshard/knshard/test/internal/rig"
)

// service gives each call of a webhook to the next replica, so that all must answer rightly.
type service struct {
	t      rig.T
	server *httptest.Server
	// certs is the folder with the replicas' certificate.
	certs string

	mu       sync.Mutex
	backends []backend
	turn     int
}

type backend struct {
	replica *rig.Replica
	port    string
}

func startService(t rig.T) *service {
	s := &service{t: t, certs: t.TempDir()}
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	rig.Check(t, err)
	rig.Check(t, os.WriteFile(filepath.Join(s.certs, "tls.crt"), certificate, 0o600))
	rig.Check(t, os.WriteFile(filepath.Join(s.certs, "tls.key"), key, 0o600))
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: certificate}})
	rig.Check(t, err)
	s.server = httptest.NewTLSServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.turn++
		r.Out.URL.Scheme = "https"
		r.Out.URL.Host = net.JoinHostPort("127.0.0.1", s.backends[s.turn%len(s.backends)].port)
	}})
	t.Cleanup(s.server.Close)
	return s
}

func (s *service) add(r *rig.Replica, port string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backends = append(s.backends, backend{r, port})
}

func (s *service) remove(r *rig.Replica) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backends = slices.DeleteFunc(s.backends, func(b backend) bool { return b.replica == r })
}

// front points webhook configurations at the service.
func (s *service) front(configs []*unstructured.Unstructured) []*unstructured.Unstructured {
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.server.Certificate().Raw}))
	for _, config := range configs {
		for _, item := range config.Object["webhooks"].([]any) {
			hook := item.(map[string]any)
			path, _, err := unstructured.NestedString(hook, "clientConfig", "service", "path")
			rig.Check(s.t, err)
			hook["clientConfig"] = map[string]any{"url": s.server.URL + path, "caBundle": ca}
		}
	}
	return configs
}
