name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # Each runner builds for itself, since the program can only be trained where it runs.
  build:
    strategy:
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      # The recorded logs are read byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup component add llvm-tools
      - run: python packaging/build --tag "$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: target/dist/tflogdiff-*

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: target/dist
          merge-multiple: true
      - run: rustup target add wasm32-unknown-unknown
      - run: packaging/build --index-only --page --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes -- target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
