# A tag vX.Y.Z becomes a release with an archive for each platform and the ACP registry's entry.
name: Release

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
          - { platform: linux-x86_64, runner: ubuntu-22.04 }
          - { platform: linux-aarch64, runner: ubuntu-22.04-arm }
          - { platform: darwin-x86_64, runner: macos-15-intel }
          - { platform: darwin-aarch64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - run: bash packaging/archive dist
      - name: Unpack it, and check the version and the handshake
        run: |
          tar -xzf "dist/chatcli-${{ matrix.platform }}.tar.gz" -C "$RUNNER_TEMP"
          test "$("$RUNNER_TEMP/chatcli" --version)" = "chatcli ${GITHUB_REF_NAME#v}"
          echo '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}' |
            "$RUNNER_TEMP/chatcli" acp | grep '"protocolVersion":1'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist/chatcli-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Write the registry entry
        run: |
          python3 packaging/registry_entry.py "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" \
            dist/*.tar.gz >dist/agent.json
          cp packaging/icon.svg dist
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
