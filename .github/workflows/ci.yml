name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    container: debian:12 # The linters' versions are Debian's.
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # clang-tidy checks what changed since the last release.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  # Optimised, and with the C++ tests. .ci/run makes the same two builds in their quick form.
  builds:
    strategy:
      fail-fast: false
      matrix:
        build: [clang, arm64]
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: scripts/check-builds ${{ matrix.build }}

  demo:
    strategy:
      fail-fast: false
      matrix:
        packages: [apt, conda]
    runs-on: ubuntu-24.04
    env:
      ASSAY_PACKAGES: ${{ matrix.packages }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.packages == 'conda'
      - run: scripts/demo

  wheel:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/wheel
      - run: scripts/check-wheel
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: dist/*.whl
