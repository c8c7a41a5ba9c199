name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    # .ci/run installs Debian's Chromium package, which Ubuntu offers only as a snap.
    container: python:3.11-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Install Python 3.13
        run: |
          pip install uv
          UV_PYTHON_BIN_DIR=/usr/local/bin uv python install 3.13
      - name: Select the CPU build of torch
        run: echo "PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu" >> "$GITHUB_ENV"
      - name: Lint, type-check and test
        run: bash .ci/run
