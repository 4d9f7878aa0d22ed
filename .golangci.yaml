version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    # These two hold the layers that CONTRIBUTING.md describes.
    depguard:
      rules:
        below-the-adapter:
          files: ["**/internal/**", "!**/internal/adapter/**", "!**/informers/internal/**", "!**/test/internal/**", "!**/examples/**"]
          deny:
            - {pkg: knative.dev, desc: only the adapter and the public packages know knative}
            - {pkg: github.com/knshard/knshard/internal/adapter, desc: the adapter is the top layer}
            - {pkg: github.com/knshard/knshard/injection, desc: the public packages are above the adapter}
            - {pkg: github.com/knshard/knshard/reconciler, desc: the public packages are above the adapter}
        no-zap-below-the-adapter:
          files: ["**/internal/**", "!**/internal/adapter/**", "!**/informers/internal/**", "!**/test/internal/**", "!**/examples/**", "!$test"]
          deny:
            - {pkg: go.uber.org/zap, desc: log through slog}
            - {pkg: github.com/go-logr/zapr, desc: log through slog}
            - {pkg: go.opentelemetry.io, desc: an operator does not link it}
        # In a lax list the longer prefix wins, so these three refuse a new layer too.
        protocol:
          files: ["**/internal/protocol/**"]
          list-mode: lax
          allow: [github.com/knshard/knshard/internal/protocol, github.com/knshard/knshard/internal/pure]
          deny:
            - {pkg: github.com/knshard/knshard, desc: the protocol imports only the pure layer}
        cache:
          files: ["**/internal/cache/**"]
          list-mode: lax
          allow: [github.com/knshard/knshard/internal/cache, github.com/knshard/knshard/internal/pure]
          deny:
            - {pkg: github.com/knshard/knshard, desc: the caches import only the pure layer}
        pure:
          files: ["**/internal/pure/**"]
          list-mode: lax
          allow: [github.com/knshard/knshard/internal/pure]
          deny:
            - {pkg: github.com/knshard/knshard, desc: the pure layer imports no other}
        state-machine:
          files: ["**/internal/protocol/*.go", "!$test"]
          deny:
            - {pkg: sync, desc: locks are for the driver}
            - {pkg: context, desc: requests are for the driver}
            - {pkg: net/http, desc: requests are for the driver}
            - {pkg: k8s.io/utils/clock, desc: the driver says what time it is}
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(os\.Exit|(log|klog|zap\.(Sugared)?Logger)\.(Fatal|Panic|Exit).*)$
          msg: return an error; only adapter.Must stops the process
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
      # A program may stop itself.
      - path: ^(cmd|test|examples)/
        linters: [forbidigo]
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
