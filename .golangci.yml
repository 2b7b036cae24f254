version: "2"
run:
  build-tags: [urfave_cli_no_docs]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # staticcheck knows only the tag options of encoding/json, and this one is json v2's.
      - linters: [staticcheck]
        text: "SA5008: .*unknown `embed` tag option"
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
