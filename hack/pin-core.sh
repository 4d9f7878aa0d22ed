#!/usr/bin/env bash

# ctrlshard is a module of its own, and "go get" ignores its replace directive. So its
# go.mod must name a commit of the core that it works with. This writes HEAD there.
# With --check it fails if the core has changed since the commit that is named.

set -o errexit -o nounset -o pipefail

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
cd "${REPO_ROOT}"

module=github.com/knshard/knshard
core=(go.mod internal/cache internal/protocol internal/pure internal/replica ':!*_test.go' ':!*/testdata/*')

if [[ "${1:-}" != --check ]]; then
  git diff --quiet HEAD -- "${core[@]}" || die "commit the changes to the core first"
  version="$(TZ=UTC git show --no-patch --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=v0.0.0-%cd-%h HEAD)"
  exec go -C ctrlshard mod edit -require "${module}@${version}"
fi

commit="$(go -C ctrlshard list -m -f '{{.Version}}' "${module}")"
commit="${commit##*-}"
if ! hack/release.sh >/dev/null; then
  echo "Skipping the check, which needs the repository's history."
  exit
fi
git merge-base --is-ancestor "${commit}" HEAD && git diff --quiet "${commit}" -- "${core[@]}" ||
  die "ctrlshard/go.mod requires ${commit}, which does not have today's core: commit that, run hack/pin-core.sh, and commit again"
echo "ctrlshard requires today's core."
