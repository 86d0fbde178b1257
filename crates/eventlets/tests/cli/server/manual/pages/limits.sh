# shellcheck shell=bash
shown sh 1 "it takes a release build, and gigabytes"
