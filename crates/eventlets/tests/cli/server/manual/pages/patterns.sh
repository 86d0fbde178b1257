# shellcheck shell=bash
run 1
printed | has "$(head -n 1 examples/restock/expected.jsonl)"
block xml 1 >open.bpmn
printf '%s\n' time,type,fridge,temp 2026-01-01T00:00,Opened,f, 2026-01-01T00:01,Reading,f,9 |
  eventlets run open.bpmn | has '"temp":9'
