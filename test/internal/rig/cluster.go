// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/knshard/knshard/test/sample/client/clientset/versioned"
)

// SystemNamespace is where replicas keep their Leases, unless Options name another.
const SystemNamespace = "knshard-sample"

// The timing of every cluster's config-leader-election, unless it is changed.
const (
	LeaseDuration = 4 * time.Second
	RenewDeadline = 3 * time.Second
	RetryPeriod   = 500 * time.Millisecond
)

// Gate is the state of the server's feature gate ShardedListAndWatch.
type Gate string

// The states.
const (
	GateOn  Gate = "gate on"
	GateOff Gate = "gate off"
	// GateUnknown is for a server that is too old to have it.
	GateUnknown Gate = "no gate"
)

// AcceptOldServer is the variable with which knative starts on the oldest server that is tested.
const AcceptOldServer = "KUBERNETES_MIN_VERSION=1.34.0"

// Options configure a Cluster.
type Options struct {
	Gate Gate
	// Assets is the folder with kube-apiserver. The default is hack/controlplane.sh's.
	Assets string
	CRDs   []*apiextensionsv1.CustomResourceDefinition
	// System and ElectionConfig replace SystemNamespace and config-leader-election.
	System, ElectionConfig string
	// Forgetful has the server keep only a few seconds of history.
	Forgetful bool
	// Audit has it log the metadata of ServiceAccounts' requests.
	Audit bool
}

// Cluster is an API server with the sample's CRDs, and the replicas that run against it.
type Cluster struct {
	T      T
	Config *rest.Config
	Kube   kubernetes.Interface
	Sample versioned.Interface
	// Kubeconfig is a file with an administrator's credentials.
	Kubeconfig string
	Replicas   []*Replica

	dir, system, electionConfig string
	env                         *envtest.Environment
	client                      client.Client
	metered                     bool
	// mu guards the writes of Replicas.
	mu sync.Mutex
}

var assets = sync.OnceValues(func() (string, error) {
	ctrllog.SetLogger(logr.Discard())
	cmd := exec.Command(filepath.Join(Root(), "hack", "controlplane.sh"))
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
})

// Start starts a cluster, which t's clean-up stops.
func Start(t T, opts Options) *Cluster {
	t.Helper()
	built, err := assets()
	Check(t, err)
	c := &Cluster{T: t, dir: t.TempDir(), system: cmp.Or(opts.System, SystemNamespace), electionConfig: cmp.Or(opts.ElectionConfig, "config-leader-election")}
	server := &envtest.APIServer{Path: leash(t, c.dir, filepath.Join(cmp.Or(opts.Assets, built), "kube-apiserver")), CertDir: t.TempDir()}
	server.Configure().
		Set("bind-address", "127.0.0.1").
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none")
	setGate(server, cmp.Or(opts.Gate, GateOn))
	if opts.Forgetful {
		server.Configure().Set("watch-cache", "false").Set("etcd-compaction-interval", "2s")
	}
	if opts.Audit {
		c.audit(server)
	}
	etcd := &envtest.Etcd{Path: leash(t, c.dir, filepath.Join(built, "etcd")), DataDir: t.TempDir()}
	etcd.Configure().Set("quota-backend-bytes", "8000000000")
	c.env = &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{APIServer: server, Etcd: etcd},
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: patience,
		CRDInstallOptions: envtest.CRDInstallOptions{
			Paths: []string{filepath.Join(Root(), "test", "sample", "config")}, ErrorIfPathMissing: true, CRDs: opts.CRDs, MaxTime: patience,
		},
	}
	t.Cleanup(func() {
		// A graceful stop would wait for open watches.
		c.kill("kube-apiserver")
		_ = c.env.Stop()
	})
	c.Config, err = c.env.Start()
	Check(t, err)
	c.Config.QPS, c.Config.WarningHandler = -1, rest.NoWarnings{}
	c.Kube, c.Sample = kubernetes.NewForConfigOrDie(c.Config), versioned.NewForConfigOrDie(c.Config)
	c.client, err = client.New(c.Config, client.Options{})
	Check(t, err)
	c.Kubeconfig = c.WriteKubeconfig(c.Config)

	c.CreateNamespaces(c.system)
	c.SetTiming(LeaseDuration, RenewDeadline, RetryPeriod)
	// The first list of a new CRD can fail.
	Eventually(t, "Widgets can be listed", func() error {
		_, err := c.Sample.SampleV1().Widgets("").List(t.Context(), metav1.ListOptions{})
		return err
	})
	return c
}

func setGate(server *envtest.APIServer, gate Gate) {
	if gate != GateUnknown {
		// Compression would make a streamed list and its watch look cheaper than they are.
		server.Configure().Set("feature-gates", fmt.Sprintf("ShardedListAndWatch=%t,WatchListCompression=false", gate == GateOn))
	}
}

// ServerPID returns the API server's process id, or 0 if it is not running.
func (c *Cluster) ServerPID() int {
	return c.pid("kube-apiserver")
}

func (c *Cluster) pid(program string) int {
	text, _ := os.ReadFile(filepath.Join(c.dir, program+".pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid
}

func (c *Cluster) kill(program string) {
	if pid := c.pid(program); pid > 0 {
		_ = os.Remove(filepath.Join(c.dir, program+".pid"))
		_ = syscall.Kill(pid, syscall.SIGKILL)
		for syscall.Kill(pid, 0) == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// RestartServer kills the API server, calls meanwhile, and starts it again at
// the same address. It returns once the server is ready.
func (c *Cluster) RestartServer(gate Gate, meanwhile func()) {
	c.T.Helper()
	server := c.env.ControlPlane.APIServer
	c.kill("kube-apiserver")
	meanwhile()
	setGate(server, gate)
	Check(c.T, server.Start())
	Eventually(c.T, "the API server is ready", func() error {
		return c.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(c.T.Context()).Error()
	})
}

// BackUp copies etcd's data. The returned function restores the copy, which
// takes every resource version back. Both restart the control plane.
func (c *Cluster) BackUp() (restore func()) {
	c.T.Helper()
	etcd, backup := c.env.ControlPlane.Etcd, c.T.TempDir()
	copyWhileDown := func(to, from string) {
		c.RestartServer(GateOn, func() {
			Check(c.T, etcd.Stop())
			Check(c.T, os.RemoveAll(to))
			Check(c.T, os.CopyFS(to, os.DirFS(from)))
			Check(c.T, etcd.Start())
		})
	}
	copyWhileDown(backup, etcd.DataDir)
	return func() { copyWhileDown(etcd.DataDir, backup) }
}

// WriteKubeconfig writes cfg to a file, and returns its path. Compression is
// off, because it would apply to lists and not to watches.
func (c *Cluster) WriteKubeconfig(cfg *rest.Config) string {
	c.T.Helper()
	path := filepath.Join(c.T.TempDir(), "kubeconfig")
	Check(c.T, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"rig": {Server: cfg.Host, CertificateAuthorityData: cfg.CAData, DisableCompression: true}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"rig": {ClientCertificateData: cfg.CertData, ClientKeyData: cfg.KeyData, Token: cfg.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"rig": {Cluster: "rig", AuthInfo: "rig"}},
		CurrentContext: "rig",
	}, path))
	return path
}

// ServiceAccount returns a kubeconfig with the token of an account in the
// system namespace, which it creates if need be.
func (c *Cluster) ServiceAccount(name string) (kubeconfig string) {
	c.T.Helper()
	accounts := c.Kube.CoreV1().ServiceAccounts(c.system)
	if _, err := accounts.Create(c.T.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		Check(c.T, err)
	}
	token, err := accounts.CreateToken(c.T.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	Check(c.T, err)
	cfg := rest.AnonymousClientConfig(c.Config)
	cfg.BearerToken = token.Status.Token
	return c.WriteKubeconfig(cfg)
}

// Grant gives an account in the system namespace rights in every namespace, and returns its kubeconfig.
func (c *Cluster) Grant(account string, rules ...rbacv1.PolicyRule) (kubeconfig string) {
	c.T.Helper()
	name := metav1.ObjectMeta{Name: account}
	_, err := c.Kube.RbacV1().ClusterRoles().Create(c.T.Context(), &rbacv1.ClusterRole{ObjectMeta: name, Rules: rules}, metav1.CreateOptions{})
	Check(c.T, err)
	_, err = c.Kube.RbacV1().ClusterRoleBindings().Create(c.T.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: name,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: account},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: c.system, Name: account}},
	}, metav1.CreateOptions{})
	Check(c.T, err)
	return c.ServiceAccount(account)
}

// WithoutNamespaces returns the variable that gives a sample replica every
// right that it uses, but the one to read Namespaces. Call it once.
func (c *Cluster) WithoutNamespaces() (env string) {
	c.T.Helper()
	return "KUBECONFIG=" + c.Grant("no-namespaces", rbacv1.PolicyRule{
		APIGroups: []string{"*"}, Verbs: []string{"*"}, Resources: []string{"leases", "configmaps", "events", "widgets", "widgets/status", "widgets/finalizers"},
	})
}

// CreateNamespaces creates those that do not exist.
func (c *Cluster) CreateNamespaces(names ...string) {
	c.T.Helper()
	Parallel(c.T, len(names), func(i int) error {
		_, err := c.Kube.CoreV1().Namespaces().Create(c.T.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names[i]}}, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	})
}

// RemoveNamespace deletes an empty namespace, and does the part of the controller that would finalize it.
func (c *Cluster) RemoveNamespace(name string) {
	c.T.Helper()
	namespaces := c.Kube.CoreV1().Namespaces()
	Check(c.T, namespaces.Delete(c.T.Context(), name, metav1.DeleteOptions{}))
	_, err := namespaces.Finalize(c.T.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.UpdateOptions{})
	Check(c.T, err)
}

// SetConfig creates or replaces a ConfigMap in the system namespace.
func (c *Cluster) SetConfig(name string, data map[string]string) {
	c.T.Helper()
	configMaps := c.Kube.CoreV1().ConfigMaps(c.system)
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
	_, err := configMaps.Create(c.T.Context(), cm, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = configMaps.Update(c.T.Context(), cm, metav1.UpdateOptions{})
	}
	Check(c.T, err)
}

// SetTiming sets config-leader-election for the replicas that start after it.
// More holds further keys and values.
func (c *Cluster) SetTiming(lease, renew, retry time.Duration, more ...string) {
	c.T.Helper()
	data := map[string]string{"lease-duration": lease.String(), "renew-deadline": renew.String(), "retry-period": retry.String()}
	for pair := range slices.Chunk(more, 2) {
		data[pair[0]] = pair[1]
	}
	c.SetConfig(c.electionConfig, data)
}
