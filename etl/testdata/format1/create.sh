#!/bin/sh
# Creates warehouse.sqlite and its expected rows. DIMLY must be a binary built from commit 3e9eee1 (journal format 1).
set -eu
cd "$(dirname "$0")"
rm -f warehouse.sqlite ./*.rows
load() {
  job=$1 table=$2 at=$3
  shift 3
  printf '%s\n' "$@" | "$DIMLY" load "$job" - --at "$at" --db warehouse.sqlite --force
  count=$(sqlite3 warehouse.sqlite "SELECT count(*) FROM _dimly_loads JOIN _dimly_dimensions ON id = dimension WHERE name = '$table'")
  sqlite3 warehouse.sqlite "SELECT * FROM $table ORDER BY sk" > "${table}_$count.rows"
}
sed 's/, bank: insert//' stores.yaml > narrow.yaml
load narrow.yaml stores 2024-01-01 id,city,staff,phone 1,Lima,10,111 2,Oslo,20,222 3,Riga,30,333
rm narrow.yaml
load stores.yaml stores 2024-01-15 id,city,staff,phone,bank 1,Lima,11,111,North 2,Bern,20,999,South
load stores.yaml stores 2024-01-08 id,city,staff,phone,bank 1,Lyon,10,111,North 2,Oslo,25,222,South 3,Riga,30,333,East
load stores.yaml stores 2024-01-15 id,city,staff,phone,bank 1,Lima,12,111,North 2,Bern,20,999,South 4,Graz,40,444,West
load users.yaml users 2024-01-03 id,plan,visits,modified,op 1,free,1,2024-01-01,U 2,free,1,2024-01-02,U 3,free,1,2024-01-02,U
load users.yaml users 2024-01-06 id,plan,visits,modified,op 1,paid,2,2024-01-05,U 2,,,2024-01-04,D
load users.yaml users 2024-01-09 id,plan,visits,modified,op 1,paid,3,2024-01-08,U 3,free,1,2024-01-02,U
