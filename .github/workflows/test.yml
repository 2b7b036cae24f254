name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - name: Keep line endings as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: go test -count=1 -timeout 30m ./...
      - name: Run the demo
        run: go run ./cmd/bailinghub demo
      - name: Test a real Secret Service
        if: runner.os == 'Linux'
        env:
          BAILINGHUB_TEST_KEYRING: required
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y --no-install-recommends dbus-daemon dbus-bin gnome-keyring
          bash .ci/with-keyring go test -count=1 -run Keyring ./stores/credentials ./testscripts
      - name: Test the system's keyring
        if: runner.os != 'Linux'
        env:
          BAILINGHUB_TEST_KEYRING: required
        run: go test -count=1 -run Keyring ./stores/credentials
