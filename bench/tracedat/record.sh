#!/usr/bin/env bash
# record.sh FILE: records about 5.5 million events of the whole system into FILE, uncompressed.
# It needs root and changes the top tracefs instance, so run it in a virtual machine.
set -euo pipefail

work() {
  for _ in $(seq 24); do
    dd if=/dev/zero bs=1 count=9000 status=none | cat | wc -c
    find /usr/include/linux -type f | head -n 300 | xargs cat | md5sum
  done
}
export -f work

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trace-cmd record -b 300000 --compression none -o "$scratch/trace.dat" \
  -e sched -e syscalls -e raw_syscalls -e irq -e timer -e signal -e task -- bash -c 'work & work; wait' >/dev/null
cp "$scratch/trace.dat" "$1"
