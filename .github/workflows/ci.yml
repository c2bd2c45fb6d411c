name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        targets:
          - lint cuda-compile test
          - sanitizer-test races-test
          - install-test
          - slurm-test
          - container-test
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # pip installs from the history
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Make room for torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc /usr/local/.ghcup
      - name: Install Slurm
        if: matrix.targets == 'slurm-test'
        run: sudo apt-get update && sudo apt-get install -y munge slurm-client slurmctld slurmd
      - run: make ${{ matrix.targets }}
