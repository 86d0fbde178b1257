# shellcheck shell=bash
replace APP examples/cold-chain
replace '\[INPUT...\]' examples/cold-chain/input.jsonl
run 1 2>summary
printed | has "$(block json 1)"
has "$(block text 1 | sed 's/ in .*//')" <summary
run 2
printed | has Reading
run 3
replace cold-chain visitors
run 4
printed | has 'sound alarm'
