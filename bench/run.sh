#!/usr/bin/env bash
# Runs every benchmark on durable servers, prints one table, and redraws the
# chart in docs/. The raw results stay in bench/results.out.
#
#   bench/run.sh [ROUNDS]
set -euo pipefail
cd "$(dirname "$0")"
rounds=${1:-6}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
go test -c -o "$work/bench" .
go build -C .. -o "$work/withdb" ./tests/testkit/withdb

# measure SERVER FLAG...
measure() {
	local server
	server=$(../scripts/install "$1")
	echo "Measuring on $("$server" --version): ${*:2}" >&2
	SEQPLUGIN_DSN='' SEQPLUGIN_IMAGE='' SEQPLUGIN_POSTGRES='' SEQPLUGIN_MYSQLD=$server \
		"$work/withdb" -durable "$work/bench" "${@:2}" >>results.out || { tail -n 40 results.out >&2; exit 1; }
}

: >results.out
measure mysql-8.4 -test.bench 'Counter|Next' -test.count "$rounds" -test.benchtime 2s
measure mariadb -test.bench OnMariaDB -test.count "$rounds" -test.benchtime 2s
measure mysql-8.4 -test.bench 'Create|Step1|Gapless' -test.count "$rounds" -test.benchtime 8s
measure mysql-8.4 -test.bench Sequences -test.count "$rounds"
measure mysql-8.4 -test.bench 'SlowClaims|Restart'

# benchstat makes a table of each unit, so move the units into the names.
awk '/^Benchmark/ { sub(/-[0-9]+$/, "", $1); for (i = 3; i < NF; i += 2) print $1 ":" $(i + 1), 1, $i, "median" }' \
	results.out >"$work/figures"
go tool benchstat "result=$work/figures" | grep -v geomean
go tool benchstat -format csv "$work/figures" 2>/dev/null | go run ./chart >../docs/performance.svg
