# Shared by the scripts in this folder. Source it; do not run it.
# shellcheck shell=bash disable=SC2034

REPO_ROOT="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
CACHE_DIR="${KNSHARD_CACHE:-${XDG_CACHE_HOME:-${HOME}/.cache}/knshard}"

die() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}
