# A tag such as v0.3.0 builds the wheels, the archives and the npm package, and attaches them to a release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  program:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    env:
      ARCHIVE: waybill-${{ matrix.target }}.tar.gz
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - run: pip install 'maturin[zig]>=1.9,<2'
      # Zig links against glibc 2.28, and maturin refuses a program that needs a later one.
      - if: runner.os == 'Linux'
        run: maturin build --release --zig --compatibility manylinux_2_28 --out dist
      - if: runner.os != 'Linux'
        run: maturin build --release --out dist
      - name: The archive has the wheel's program
        run: |
          unzip -j dist/*.whl '*/scripts/waybill'
          chmod +x waybill
          test "$(./waybill --version)" = "waybill ${GITHUB_REF_NAME#v}"
          tar -czf "dist/$ARCHIVE" waybill README.md LICENSE-APACHE LICENSE-MIT
          cd dist && shasum -a 256 "$ARCHIVE" > "$ARCHIVE.sha256"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist

  npm:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - run: npm ci && npm pack
      - uses: actions/upload-artifact@v6
        with:
          name: npm
          path: waybill-pg-*.tgz

  publish:
    needs: [program, npm]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes waybill*
        env:
          GH_TOKEN: ${{ github.token }}
