# Builds kubectl-shard for a tagged commit. Go takes the version from the tag, so no flag sets one.
version: 2
project_name: kubectl-shard
dist: bin/dist

builds:
  - main: ./cmd/kubectl-shard
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]

archives:
  - files: [LICENSE]
    format_overrides:
      - {goos: windows, formats: [zip]}

changelog:
  disable: true

release:
  github: {owner: knshard, name: knshard}

krews:
  - name: shard
    # The manifest is attached to a pull request for krew's index by hand.
    skip_upload: true
    repository: {owner: kubernetes-sigs, name: krew-index}
    homepage: https://github.com/knshard/knshard
    short_description: Inspect and plan controllers sharded by knshard
    description: Shows which replica has which objects and whose keys wait, and sizes a controller before it is sharded.
