name: Tests

on:
  push:
    branches: ["**"]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the OpenMP runtime, which LightGBM and XGBoost need
        if: runner.os == 'macOS'
        run: brew install libomp
      - run: python ci/test.py

  baseline:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python ci/test.py
        env:
          MINRISK_ISA: baseline

  check:
    strategy:
      fail-fast: false
      matrix:
        # aarch64.py and windows.py only emulate what the first job has for real.
        # browser.py needs Debian's Chromium, which Ubuntu has only as a snap.
        script:
          - lint
          - manual
          - workflows
          - engines
          - benchmarks
          - wheels
          - free_threaded
          - last_release
          - sanitizers
          - portability
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # last_release.py takes the release from the history
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3 # for actionlint, and the Pythons that uv does not find
      - run: python ci/${{ matrix.script }}.py
