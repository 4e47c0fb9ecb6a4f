name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    env:
      # Where rust-cache looks.
      CARGO_TARGET_DIR: target
    container:
      # Debian, because Ubuntu's Chromium is a snap. Privileged, because the sandboxes make namespaces.
      image: rust:1.95-bookworm
      options: --privileged --init --shm-size 2g
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - uses: Swatinem/rust-cache@v2
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: bash .ci/run
        if: github.event_name == 'pull_request'
      - run: cargo xtask lint && cargo xtask test all
        if: github.event_name == 'push'

  windows:
    runs-on: windows-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: "10.0.x"
      - uses: Swatinem/rust-cache@v2
      - run: Set-DisplayResolution -Width 1920 -Height 1080 -Force
      - run: cargo xtask demo
      # Besides the doubles, this edits a text in the real Settings app through XAML's diagnostics.
      - run: cargo xtask test all
        if: ${{ !cancelled() }}
      # The quick build, which contributors test, needs more stack than the release.
      - run: cargo xtask test -k each_standard_control
        if: ${{ !cancelled() }}
