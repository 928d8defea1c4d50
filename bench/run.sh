#!/usr/bin/env bash
# Runs the benchmarks on durable servers and prints one table. The raw results
# stay in bench/results/, in one file for each server and benchmark, so a part
# that runs alone replaces only its own. A full run also redraws the chart in docs/.
#
#   bench/run.sh [WORD...]
#
# Words choose a part: servers, such as postgres-18, and benchmarks, such as Gapless.
set -euo pipefail
cd "$(dirname "$0")"

# Each line is a benchmark, its rounds, and the length of a round.
on_each_engine='
Native 3 500ms
Mutex 3 500ms
Step1 3 500ms
Create 3 1s
PerTable 3 500ms
FlooredCreate 3 500ms
CachedScopes 3 1x
OwnFormat 3 500ms
CreateCodes 3 500ms
Upsert 3 1s
DoNothing 3 1s
Gapless 3 1s
BoundedWait 3 1s
FastestPeers 3 1s
GaplessSettings 3 500ms
GaplessSlice 3 500ms
Assign 3 1x
Calls 3 500ms
Tenants 3 500ms
RoundTrips 1 1x
LongTransaction 1 1x
OneTenant 1 500ms
Setup 1 1x
FirstSetup 3 1x
FirstUse 1 1x
Stored 1 1x'
on_mariadb='
Native 3 500ms'
on_any_engine='
Counter 5 500ms
Generators 3 500ms
FlooredNext 1 1x
NextString 3 500ms
PrintCode 3 500ms
Parse 3 300ms
SQLite 3 500ms
Sequences 3 300ms
DistinctFormats 1 1x
SlowClaims 1 1x
Restart 1 1x'

servers=() benchmarks=()
for word; do
	if [[ $word =~ ^(mysql-8.4|postgres-18|mariadb)$ ]]; then
		servers+=("$word")
	elif [[ $on_each_engine$on_any_engine == *$'\n'"$word "* ]]; then
		benchmarks+=("$word")
	else
		echo "$word is neither mysql-8.4, postgres-18, mariadb nor a benchmark that bench/run.sh lists" >&2
		exit 2
	fi
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
go test -c -o "$work/bench" .
go build -C .. -o "$work/withdb" ./tests/testkit/withdb

# chosen NAME CHOICE... succeeds if the name is among the choices, or there are none.
chosen() { [[ $# == 1 || " ${*:2} " == *" $1 "* ]]; }

# measure SERVER VARIABLE LINES runs the lines' benchmarks on one server, whose binary the variable names.
measure() {
	local name rounds length script='' binary
	while read -r name rounds length; do
		if [[ $name ]] && chosen "$1" "${servers[@]}" && chosen "$name" "${benchmarks[@]}"; then
			measured+=("results/$1.$name.out")
			script+="echo '$1: $name' >&2; cp '$work/heading' '$work/latest'
				'$work/bench' -test.bench '^Benchmark$name\$' -test.count $rounds -test.benchtime $length >>'$work/latest'
				mv '$work/latest' 'results/$1.$name.out'
			"
		fi
	done <<<"$3"
	[[ $script ]] || return 0
	binary=$(../scripts/install "$1")
	printf 'server: %s\nversion: %s\n' "$1" "$("$binary" --version)" >"$work/heading"
	env SEQPLUGIN_DSN= SEQPLUGIN_IMAGE= SEQPLUGIN_POSTGRES= "$2=$binary" \
		"$work/withdb" -durable sh -ec "$script" || { tail -n 40 "$work/latest" >&2; exit 1; }
}

mkdir -p results
measured=()
measure mysql-8.4 SEQPLUGIN_MYSQLD "$on_any_engine$on_each_engine"
measure postgres-18 SEQPLUGIN_POSTGRES "$on_each_engine"
measure mariadb SEQPLUGIN_MYSQLD "$on_mariadb"
if ((${#measured[@]} == 0)); then
	echo "bench/run.sh runs none of these benchmarks on these servers: $*" >&2
	exit 2
fi

if (($# == 0)); then
	cat "${measured[@]}" | go run ./report -chart ../docs/performance.svg
else
	cat "${measured[@]}" | go run ./report
fi
