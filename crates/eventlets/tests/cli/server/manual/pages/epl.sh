# shellcheck shell=bash
shown text 1 "it is a grammar"
