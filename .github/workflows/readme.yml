name: README commands

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  commands:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: constraints.txt
      - run: python tasks.py reproduce --profile desk
      - name: Compare the tables and tuned settings with the committed ones
        run: git diff --exit-code -- "figures/desk/*.csv" data/tuned
      # These two run after a failure too, so that one run reports every difference of a platform.
      - if: ${{ !cancelled() }}
        run: python tasks.py test
      - if: ${{ !cancelled() }}
        run: python tasks.py docs
