# shellcheck shell=bash
cp -r examples/cold-chain app
block text 1 | sed "s|/var/lib/nats|\"$PWD/nats\"|" >nats.conf
start_nats -c nats.conf
run 1
printed | has PARTITIONS
