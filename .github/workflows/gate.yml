# Compares timeout-based with deterministic detection, and fails if campaigns/gate.yaml's bounds do.
name: gate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Run the campaign and judge it
        run: make gate OUT=runs/gate
      - name: Show the summary
        if: ${{ !cancelled() }}
        run: .venv/bin/testbed report runs/gate --markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: runs/gate
