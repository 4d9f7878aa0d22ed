#!/usr/bin/env bash

# Fails if a program that builds against the release might not build against
# today's code.

set -o errexit -o nounset -o pipefail

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

release="$("${REPO_ROOT}/hack/release.sh")" || {
  [[ $? -eq 3 ]] && echo "Skipping the API comparison." && exit
  die "cannot unpack the release"
}
apidiff="$("${REPO_ROOT}/hack/tool.sh" apidiff)"
module=github.com/knshard/knshard

scratch="$(mktemp -d)"
trap 'rm -rf "${scratch}"' EXIT
(cd "${release}" && "${apidiff}" -m -w "${scratch}/old" "${module}")
(cd "${REPO_ROOT}" && "${apidiff}" -m -w "${scratch}/new" "${module}")

# apidiff's status is 0 whatever it finds.
changes="$("${apidiff}" -m -incompatible "${scratch}/old" "${scratch}/new" 2> >(grep -v '^Ignoring internal package' >&2))"
[[ -z "${changes}" ]] || die "the API has changed incompatibly since the release:"$'\n'"${changes}"
echo "The API is compatible with the release."
