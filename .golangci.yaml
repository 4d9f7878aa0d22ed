version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    gosec:
      excludes:
        - G115 # conversions here are of counts and seconds
        - G301 # generated source is readable by all,
        - G306 # like any other
        - G204 # tests and the generator run programs, and
        - G304 # read files, that their caller names
        - G404 # no random number here guards a secret
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    rules:
      # The rig builds commands and paths from its own settings.
      - path: ^test/
        text: G70[23]
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/knshard/knshard]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
