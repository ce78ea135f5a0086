name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable && rustup component add clippy rustfmt
      - name: Install tmux, and give the tests a cgroup to work beneath
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes tmux
          sudo mkdir /sys/fs/cgroup/tests
          sudo chown -R "$USER" /sys/fs/cgroup/tests
      - name: Install tmux
        if: runner.os == 'macOS'
        run: brew install tmux
      - run: cargo fmt --all --check
      - run: cargo clippy --locked --workspace --all-targets -- -D warnings
      - name: Test
        run: |
          if [ "$RUNNER_OS" = Linux ]; then echo $$ | sudo tee /sys/fs/cgroup/tests/cgroup.procs; fi
          cargo test --locked

  install:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable
      - run: ci/install-check
      - run: ci/crate-check
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/dist
