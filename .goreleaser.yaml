# A trial run, which publishes nothing: goreleaser release --snapshot --clean
version: 2
project_name: bailinghub

before:
  hooks:
    # The man page is shipped as it is committed, so it must be current.
    - go test ./commands -run Reference
    - bash .ci/notices THIRD_PARTY_NOTICES.txt

builds:
  - main: ./cmd/bailinghub
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    # The tag drops urfave/cli's Markdown renderer, which costs time at every start.
    tags: [urfave_cli_no_docs]
    ldflags: ["-s -w -X bailinghub/commands.releaseVersion={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    wrap_in_directory: true
    files:
      - README*
      - THIRD_PARTY_NOTICES.txt
      - docs
      - src: docs/bailinghub.1
        dst: man/bailinghub.1
      - src: commands/completions/bailinghub.bash
        dst: completions/bailinghub.bash
      - src: commands/completions/bailinghub.zsh
        dst: completions/_bailinghub
      - src: commands/completions/bailinghub.fish
        dst: completions/bailinghub.fish
      - src: commands/completions/bailinghub.powershell
        dst: completions/bailinghub.ps1

nfpms:
  - formats: [deb, rpm]
    maintainer: The bailinghub project
    section: utils
    description: |-
      Command-line client for BailingHub
      Acts on business systems under real logins, approvals and an audit trail.
    recommends: [ca-certificates]
    contents:
      - src: docs/bailinghub.1
        dst: /usr/share/man/man1/bailinghub.1
        file_info: &readable {mode: 0644}
      - src: THIRD_PARTY_NOTICES.txt
        dst: /usr/share/doc/bailinghub/THIRD_PARTY_NOTICES.txt
        file_info: *readable
      - src: commands/completions/bailinghub.bash
        dst: /usr/share/bash-completion/completions/bailinghub
        file_info: *readable
      - src: commands/completions/bailinghub.fish
        dst: /usr/share/fish/vendor_completions.d/bailinghub.fish
        file_info: *readable
      - src: commands/completions/bailinghub.zsh
        dst: /usr/share/zsh/vendor-completions/_bailinghub
        file_info: *readable
        packager: deb
      - src: commands/completions/bailinghub.zsh
        dst: /usr/share/zsh/site-functions/_bailinghub
        file_info: *readable
        packager: rpm

checksum:
  name_template: checksums.txt

changelog:
  disable: true
