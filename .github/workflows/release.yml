# Builds the wheel from the sdist, checks both, and keeps them as the run's artifact. It uploads to no index.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python start.py -s release
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: ls "dist/pytest_gpumatrix-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v6
        with:
          name: dist
          path: dist
          if-no-files-found: error
