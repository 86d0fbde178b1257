# shellcheck shell=bash
cp -r examples/cold-chain app
block toml 1 >app/eventlets.toml
eventlets check app
