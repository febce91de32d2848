name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.x"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make test

  # The lint, and the tests that need the real clients, a browser and a notification server.
  everything:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: .ci/run

  launchd:
    runs-on: macos-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - name: Install it as a user would
        run: |
          pipx install .
          echo "$(pipx environment --value PIPX_BIN_DIR)" >> "$GITHUB_PATH"
      - name: Start it under launchd
        run: |
          debriefd service install
          debriefd status --json | jq --exit-status .running
      - name: Remove it
        run: |
          debriefd uninstall --delete-data --yes
          debriefd status --json | jq --exit-status '.running | not'
          test ! -e ~/Library/LaunchAgents/local.debriefd.plist
      - if: failure()
        run: cat ~/Library/Logs/debriefd/debriefd.log
