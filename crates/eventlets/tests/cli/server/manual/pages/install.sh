# shellcheck shell=bash
run 1
[ -s ~/.local/share/bash-completion/completions/eventlets ]
[ -s ~/.local/share/man/man1/eventlets.1 ]
