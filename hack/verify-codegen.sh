#!/usr/bin/env bash

# Fails if hack/update-codegen.sh would change anything. It works on a copy.

set -o errexit -o nounset -o pipefail

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

copy="$(mktemp -d)"
trap 'rm -rf "${copy}"' EXIT
tar -C "${REPO_ROOT}" --exclude=.git -cf - . | tar -C "${copy}" -xf -

"${copy}/hack/update-codegen.sh"
diff --recursive --unified --exclude=.git "${REPO_ROOT}" "${copy}" ||
  die "generated code is out of date: run hack/update-codegen.sh"
echo "Generated code is up to date."
