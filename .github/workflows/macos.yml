# Runs the sandboxes' conformance suite on a Mac, which is the only place where Seatbelt enforces
# anything. `scripts/check-macos` type-checks the same code from Linux.
name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  seatbelt:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - name: Run the suite as an ordinary user
        run: cargo test --locked --package sybra-sandbox --all-features -- --nocapture
      - name: Run the suite as root
        env:
          CARGO_TARGET_AARCH64_APPLE_DARWIN_RUNNER: sudo
        run: cargo test --locked --package sybra-sandbox --all-features --test sandboxes conformance -- --nocapture
      - name: Show what Seatbelt denied
        if: failure()
        run: log show --last 45m --style compact --predicate 'sender == "Sandbox"' | tail -n 500
