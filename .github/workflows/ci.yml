name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        image: ["mysql:5.7", "mysql:8.4", "postgres:18"]
    env:
      # Without this, the runner's own mysqld would be found before Docker.
      SEQPLUGIN_IMAGE: ${{ matrix.image }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # some tests run the last release beside this tree
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.work
      - if: startsWith(matrix.image, 'postgres')
        run: scripts/install pgbouncer
      - run: make test

  oldest:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make test-oldest

  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the API is compared with the released commit's
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.work
      - uses: mamba-org/setup-micromamba@v2
      - run: make lint
