# Tests the examples with the commands of their READMEs, as a project that uses deskglove would test itself.
name: Examples

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  example:
    strategy:
      fail-fast: false
      matrix:
        include:
          - example: qt
            packages: libegl1 libgl1 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxkbcommon-x11-0
          - example: web
            packages: chromium
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      # Debian, because Ubuntu's Chromium is a snap. Privileged, because the sandboxes make namespaces.
      image: rust:1.95-bookworm
      options: --privileged --init --shm-size 2g
    defaults:
      run:
        shell: bash
        working-directory: examples/${{ matrix.example }}
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - name: Install deskglove
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends bubblewrap xvfb openbox dbus at-spi2-core fonts-dejavu-core
          cargo install --locked --path ../../crates/deskglove
      - name: Install the app
        run: |
          apt-get install --yes --no-install-recommends python3-venv ${{ matrix.packages }}
          python3 -m venv .venv
          .venv/bin/pip install -r requirements.txt ../../clients/python

      - run: deskglove run scenarios
        if: matrix.example == 'qt'

      - uses: actions/setup-node@v4
        if: matrix.example == 'web'
        with:
          node-version: 22
      - name: Run the scenarios against the dev server
        if: matrix.example == 'web'
        run: |
          npm ci
          npm run dev &
          curl --silent --fail --output /dev/null --retry 30 --retry-delay 1 --retry-all-errors http://localhost:5173
          deskglove run scenarios --sandbox-port 5173

      - run: .venv/bin/pytest -n 2
        if: ${{ !cancelled() }}
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: deskglove-results-${{ matrix.example }}
          path: examples/${{ matrix.example }}/deskglove-results
