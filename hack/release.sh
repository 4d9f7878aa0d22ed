#!/usr/bin/env bash

# Prints a folder with the source of the release that today's code must stay
# compatible with. Exits with status 3 if the repository lacks that commit, as a
# module download or a shallow clone does.

set -o errexit -o nounset -o pipefail

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

commit=2af2fcd

if ! git -C "${REPO_ROOT}" cat-file -e "${commit}^{commit}" 2>/dev/null; then
  echo "This copy of the repository lacks the released commit ${commit}, so there is nothing to compare with." >&2
  exit 3
fi

dir="${CACHE_DIR}/release-${commit}"
if [[ ! -d "${dir}" ]]; then
  mkdir -p "${CACHE_DIR}"
  # Unpack aside, so that an interrupted run leaves no half of a tree.
  scratch="$(mktemp -d "${dir}.XXXXXX")"
  trap 'rm -rf "${scratch}"' EXIT
  git -C "${REPO_ROOT}" archive --prefix="$(basename "${dir}")/" "${commit}" | tar -x -C "${scratch}"
  mv "${scratch}/$(basename "${dir}")" "${CACHE_DIR}/"
fi
echo "${dir}"
