# shellcheck shell=bash
shown toml 1 "scripts/try-install builds and runs this project"
shown rust 1 "the same"
shown sh 1 "the same"
