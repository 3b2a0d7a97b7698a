#!/usr/bin/env bash
# Prints the data of pw.example("heat"): heat.c on ranks simulated by SimGrid. The computation
# is timed on this machine, and the network is that of cluster.xml.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
build=$(mktemp -d)
trap 'rm -r "$build"' EXIT
cd "$build"
smpicc -O2 "$here/heat.c" -o heat -lm
echo "p,n,repetition,callpath,metric,value"
for repetition in 1 2 3; do
    for p in 4 8 16 32 64 128; do
        for n in 1024 1536 2048 3072 4096; do
            smpirun -np "$p" -platform "$here/cluster.xml" --log=root.thres:error \
                --cfg=smpi/host-speed:1Gf --cfg=smpi/coll-selector:mpich ./heat "$n" 30 |
                sed -n "s/^\(main[^,]*\),/$p,$n,$repetition,\1,time,/p"
        done
    done
done
