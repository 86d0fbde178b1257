# shellcheck shell=bash
run 1
printed | has onEvent
