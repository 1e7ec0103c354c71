name: Build wheels and binaries

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup default 1.95
      - run: cargo build --release --locked
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: 2_28
          rust-toolchain: "1.95"
      - name: Try both
        run: |
          pip install dist/*.whl
          for command in aloi target/release/aloi; do
            echo '{"order_id": "A", "status": "shipped", "total": 1,}' | "$command" check --schema examples/order.json
          done
      - uses: actions/upload-artifact@v5
        with:
          name: aloi-${{ matrix.runner }}
          if-no-files-found: error
          path: |
            dist/*.whl
            target/release/aloi
            target/release/aloi.exe
