version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    staticcheck:
      checks: [all, -QF1008] # err.Found.String() says which string is meant
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush, print and remove
    rules:
      - path: caddytest/ # the harness is the tests' vocabulary, and no library
        linters: [revive, staticcheck]
        text: dot.imports|should have comment
      - path: _test\.go # a test's few strings read better with +=
        linters: [modernize]
        text: stringsbuilder

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/caddycanonicalize/caddy-canonicalize

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
