# shellcheck shell=bash
run 1
has '<svg' <plan.svg
block csv 1 >table.csv
eventlets plan table.csv --json | has 100
