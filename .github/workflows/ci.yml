name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  PYTHON_VERSION: "3.11"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ env.PYTHON_VERSION }}
      - name: Allow the user namespaces that the sandbox needs
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - if: runner.os == 'macOS'
        run: brew install ripgrep
      - if: runner.os == 'Windows'
        run: choco install ripgrep --no-progress
      - run: scripts/test

  build:
    if: github.ref_type == 'tag'
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      CAN_SIGN: ${{ secrets.MACOS_CERTIFICATE != '' }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ env.PYTHON_VERSION }}
      - name: Set up, and check that the tag is the version
        run: |
          programs=$(scripts/setup test)
          echo "PROGRAMS=$programs" >> "$GITHUB_ENV"
          test "$("$programs/ullage" --version | tr -d '\r')" = "ullage ${GITHUB_REF_NAME#v}"
      - if: runner.os == 'Windows'
        run: choco install nsis --no-progress
      - name: Take Apple's credentials
        if: runner.os == 'macOS' && env.CAN_SIGN == 'true'
        env:
          CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE }}
          CERTIFICATE_PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
          IDENTITY: ${{ secrets.MACOS_SIGNING_IDENTITY }}
          APPLE_ID: ${{ secrets.APPLE_ID }}
          APPLE_PASSWORD: ${{ secrets.APPLE_APP_PASSWORD }}
          APPLE_TEAM: ${{ secrets.APPLE_TEAM_ID }}
        run: packaging/macos/take-credentials >> "$GITHUB_ENV"
      - run: packaging/build
      - name: Install and smoke-test on macOS
        if: runner.os == 'macOS'
        run: |
          hdiutil attach dist/*.dmg -mountpoint "$RUNNER_TEMP/image"
          ditto "$RUNNER_TEMP/image/Ullage.app" /Applications/Ullage.app
          "$PROGRAMS/pytest" tests/installers/test_bundle.py \
            --program=/Applications/Ullage.app/Contents/MacOS/ullage
      - name: Install, upgrade, remove and smoke-test on Windows
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          $PSNativeCommandUseErrorActionPreference = $true
          .venv\Scripts\pytest tests/installers/test_windows.py --installers=dist
          Start-Process (Get-Item dist\*-setup.exe).FullName /S -Wait
          $program = "$env:LOCALAPPDATA\Programs\Ullage\ullage.exe"
          .venv\Scripts\pytest tests/installers/test_bundle.py "--program=$program"
      - uses: actions/upload-artifact@v5
        with:
          name: dist-${{ runner.os }}
          path: dist/ullage*
          if-no-files-found: error

  # The container, and not the runner, decides which glibc the bundle needs.
  debian:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      image: python:3.11-bookworm
      options: --privileged # For namespaces.
    steps:
      - uses: actions/checkout@v5
      - run: git config --system --add safe.directory '*' && apt-get update
      - if: github.ref_type != 'tag'
        run: scripts/test-installers
      - name: Build and test the very files that are released
        if: github.ref_type == 'tag'
        run: |
          packaging/build
          "$(scripts/setup test-installers)/uv" build
          scripts/test-installers --installers=dist
      - if: github.ref_type == 'tag'
        uses: actions/upload-artifact@v5
        with:
          name: dist-Linux
          path: dist/ullage*
          if-no-files-found: error

  # This has glibc 2.35. apt refuses a package that needs a newer one.
  oldest-linux:
    if: github.ref_type == 'tag'
    needs: debian
    runs-on: ubuntu-24.04
    container: ubuntu:22.04
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist-Linux
      - run: |
          apt-get update
          DEBIAN_FRONTEND=noninteractive apt-get install -y ./ullage_*.deb
          ullage --find-missing ullage.agent.agent ssl sqlite3 PySide6.QtWidgets

  release:
    if: github.ref_type == 'tag'
    needs: [test, build, oldest-linux]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          merge-multiple: true
      - run: sha256sum ullage* > SHA256SUMS
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes ullage* SHA256SUMS
