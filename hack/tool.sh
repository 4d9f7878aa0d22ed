#!/usr/bin/env bash

# Prints the path of a program that the checks need, installing it first if
# need be. Everything else goes to standard error.

set -o errexit -o nounset -o pipefail

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# go_tool PACKAGE VERSION
go_tool() {
  local name="${1##*/}"
  local dir="${CACHE_DIR}/${name}-$2"
  [[ -x "${dir}/${name}" ]] || GOBIN="${dir}" go install "$1@$2" >&2
  echo "${dir}/${name}"
}

# conda_tool PACKAGE VERSION PROGRAM
conda_tool() {
  local dir="${CACHE_DIR}/$1-$2"
  if [[ ! -x "${dir}/bin/$3" ]]; then
    command -v micromamba >/dev/null || die "install micromamba, to fetch $1 $2 from conda-forge"
    micromamba create --quiet --yes --prefix "${dir}" --override-channels --channel conda-forge "$1=$2" >&2
  fi
  echo "${dir}/bin/$3"
}

case "${1:-}" in
golangci-lint)
  go_tool github.com/golangci/golangci-lint/v2/cmd/golangci-lint v2.12.2
  ;;
gotestsum)
  go_tool gotest.tools/gotestsum v1.13.0
  ;;
apidiff)
  go_tool golang.org/x/exp/cmd/apidiff v0.0.0-20261009195045-ca0d7ba23607
  ;;
promtool)
  command -v promtool && exit
  dir="${CACHE_DIR}/promtool"
  if [[ ! -x "${dir}/promtool" ]]; then
    command -v apt-get >/dev/null || die "put promtool, which comes with Prometheus, on the PATH"
    # The package is only unpacked, which needs no root and starts no server.
    scratch="$(mktemp -d)"
    trap 'rm -rf "${scratch}"' EXIT
    cd "${scratch}"
    mkdir -p lists/partial cache "${dir}"
    apt=(apt-get -qq -o "Dir::State::Lists=${scratch}/lists" -o "Dir::Cache=${scratch}/cache" -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update >&2
    # Newer releases of Debian have it in a package of its own.
    "${apt[@]}" download promtool >/dev/null 2>&1 || "${apt[@]}" download prometheus >&2
    dpkg-deb --extract ./*.deb .
    mv usr/bin/promtool "${dir}/"
  fi
  echo "${dir}/promtool"
  ;;
kube-apiserver-1.34)
  conda_tool kubernetes-server 1.34.3 kube-apiserver
  ;;
kube-controller-manager)
  conda_tool kubernetes-server 1.34.3 kube-controller-manager
  ;;
kubectl)
  conda_tool kubernetes-client 1.34.3 kubectl
  ;;
prometheus)
  conda_tool prometheus 2.34.0 prometheus
  ;;
goreleaser)
  conda_tool goreleaser 2.11.2 goreleaser
  ;;
ko)
  command -v ko || conda_tool ko 0.18.1 ko
  ;;
*)
  die "usage: tool.sh golangci-lint | gotestsum | apidiff | promtool | kube-apiserver-1.34 | kube-controller-manager | kubectl | prometheus | goreleaser | ko"
  ;;
esac
