# A tag such as v0.2.0 builds the binaries and attaches them to a release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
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
      - run: rustup toolchain install stable --profile minimal
      - run: cargo +stable build --release --locked --package waybill
      - run: |
          cp target/release/waybill .
          ./waybill --version
          tar -czf "$ARCHIVE" waybill README.md LICENSE-APACHE LICENSE-MIT
          shasum -a 256 "$ARCHIVE" > "$ARCHIVE.sha256"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: waybill-*.tar.gz*

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes waybill-*
        env:
          GH_TOKEN: ${{ github.token }}
