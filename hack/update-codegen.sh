#!/usr/bin/env bash

# Rewrites all generated code.

set -o errexit -o nounset -o pipefail

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

header="${REPO_ROOT}/hack/boilerplate.go.txt"

join() {
  local IFS=,
  echo "$*"
}

echo "Generating the factories for Kubernetes' own types"
cd "${REPO_ROOT}"
# Alpha versions are left out: k8s.io/api drops them from one release to the
# next, and an adopter with a newer client-go could then not compile these.
# So are the beta versions of autoscaling, which v0.36 dropped.
read -r -d '' -a apis < <(go list k8s.io/client-go/informers/... | grep -v autoscaling/v2beta |
  sed -n -E 's|^k8s.io/client-go/informers/([a-z]+/v[0-9]+(beta[0-9]+)?)$|k8s.io/api/\1|p') || true
go run ./cmd/injection-gen-shard \
  --input-dirs "$(join "${apis[@]}")" \
  --versioned-clientset-package k8s.io/client-go/kubernetes \
  --external-versions-informers-package k8s.io/client-go/informers \
  --injection-package knative.dev/pkg/client/injection/kube \
  --output-package github.com/knshard/knshard/injection \
  --output-dir injection \
  --go-header-file "${header}"

echo "Generating the PrometheusRule"
{
  echo "# Code generated from alerts.yaml by hack/update-codegen.sh. DO NOT EDIT."
  printf '%s\n' "apiVersion: monitoring.coreos.com/v1" "kind: PrometheusRule" "metadata:" "  name: knshard" "spec:"
  sed 's/^/  /' config/prometheus/alerts.yaml
} >config/prometheus/rule.yaml

echo "Generating the sample's client"
cd "${REPO_ROOT}/test"
sample=github.com/knshard/knshard/test/sample
apis=("${sample}/apis/fleet/v1alpha1" "${sample}/apis/sample/v1")
rm -rf sample/client
go tool deepcopy-gen --go-header-file "${header}" --output-file zz_generated.deepcopy.go "${apis[@]}"
go tool client-gen --go-header-file "${header}" --clientset-name versioned --input-base "" --input "$(join "${apis[@]}")" \
  --output-pkg "${sample}/client/clientset" --output-dir sample/client/clientset
go tool lister-gen --go-header-file "${header}" \
  --output-pkg "${sample}/client/listers" --output-dir sample/client/listers "${apis[@]}"
go tool informer-gen --go-header-file "${header}" \
  --versioned-clientset-package "${sample}/client/clientset/versioned" --listers-package "${sample}/client/listers" \
  --output-pkg "${sample}/client/informers" --output-dir sample/client/informers "${apis[@]}"
flags=(
  --input-dirs "$(join "${apis[@]}")"
  --versioned-clientset-package "${sample}/client/clientset/versioned"
  --external-versions-informers-package "${sample}/client/informers/externalversions"
  --listers-package "${sample}/client/listers"
  --go-header-file "${header}"
)
go tool injection-gen "${flags[@]}" --output-package "${sample}/client/injection" --output-dir sample/client/injection
go tool injection-gen-shard "${flags[@]}" --injection-package "${sample}/client/injection" \
  --output-package "${sample}/client/sharded" --output-dir sample/client/sharded

echo "Generating the factories for Tekton"
cd "${REPO_ROOT}/examples/tekton"
go generate .

echo "Generating the factories for Eventing"
cd "${REPO_ROOT}/examples/eventing"
go generate .
