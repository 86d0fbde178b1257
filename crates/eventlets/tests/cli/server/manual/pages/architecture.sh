# shellcheck shell=bash
shown text 1 "it is a diagram"
shown text 2 "the same"
