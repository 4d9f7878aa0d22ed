#!/usr/bin/env bash

# Prints the folder that holds kube-apiserver and etcd, building them first if
# need be. Everything else goes to standard error.
#
#   KUBEBUILDER_ASSETS  use the programs in this folder and build nothing
#   KNSHARD_CACHE       where built programs are kept (default: ~/.cache/knshard)

set -o errexit -o nounset -o pipefail

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

if [[ -n "${KUBEBUILDER_ASSETS:-}" ]]; then
  for program in kube-apiserver etcd; do
    [[ -f "${KUBEBUILDER_ASSETS}/${program}" && -x "${KUBEBUILDER_ASSETS}/${program}" ]] ||
      die "KUBEBUILDER_ASSETS=${KUBEBUILDER_ASSETS} holds no executable ${program}: correct it, or unset it to have one built"
  done
  cd "${KUBEBUILDER_ASSETS}" && pwd
  exit
fi

cd "${REPO_ROOT}/hack/controlplane"
version="$(awk '$1 == "require" && $2 == "k8s.io/kubernetes" { print $3 } $1 == "k8s.io/kubernetes" { print $2 }' go.mod)"
assets="${CACHE_DIR}/controlplane-${version}-$(go env GOHOSTOS)-$(go env GOHOSTARCH)"

if [[ ! -x "${assets}/kube-apiserver" || ! -x "${assets}/etcd" ]]; then
  echo "Building kube-apiserver ${version} and etcd. This takes several minutes, once." >&2
  mkdir -p "${assets}"
  # Build aside, so that an interrupted run leaves no half-written program.
  scratch="$(mktemp -d "${assets}/build.XXXXXX")"
  trap 'rm -rf "${scratch}"' EXIT

  # knative refuses a server that reports no version.
  IFS=. read -r major minor _ <<<"${version#v}"
  pkg=k8s.io/component-base/version
  ldflags="-s -w -X ${pkg}.gitVersion=${version} -X ${pkg}.gitMajor=${major} -X ${pkg}.gitMinor=${minor}"

  export CGO_ENABLED=0 GOWORK=off
  go build -gcflags=all=-dwarf=false -ldflags "${ldflags}" -o "${scratch}/kube-apiserver" k8s.io/kubernetes/cmd/kube-apiserver >&2
  go build -gcflags=all=-dwarf=false -ldflags "-s -w" -o "${scratch}/etcd" go.etcd.io/etcd/server/v3 >&2
  mv "${scratch}/etcd" "${scratch}/kube-apiserver" "${assets}/"
fi

echo "${assets}"
