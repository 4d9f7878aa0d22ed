#!/usr/bin/env bash

# Prints the path of a program that the checks need, installing it first if
# need be. Everything else goes to standard error.

set -o errexit -o nounset -o pipefail

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# from_conda_forge PACKAGE VERSION PROGRAM
from_conda_forge() {
  local prefix="${CACHE_DIR}/$1-$2"
  if [[ ! -x "${prefix}/bin/$3" ]]; then
    command -v micromamba >/dev/null || die "$3 comes from the conda-forge package $1 $2: install micromamba to fetch it"
    micromamba create --quiet --yes --prefix "${prefix}" --override-channels --channel conda-forge "$1=$2" >&2
  fi
  echo "${prefix}/bin/$3"
}

case "${1:-}" in
golangci-lint)
  version=v2.12.2
  dir="${CACHE_DIR}/golangci-lint-${version}"
  [[ -x "${dir}/golangci-lint" ]] ||
    GOBIN="${dir}" go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@${version}" >&2
  echo "${dir}/golangci-lint"
  ;;
promtool)
  command -v promtool || from_conda_forge prometheus 2.34.0 promtool
  ;;
kube-apiserver-1.34)
  from_conda_forge kubernetes-server 1.34.3 kube-apiserver
  ;;
*)
  die "usage: tool.sh golangci-lint | promtool | kube-apiserver-1.34"
  ;;
esac
