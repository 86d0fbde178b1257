# shellcheck shell=bash
run 1
curl localhost:7400/ | has '<title>'
