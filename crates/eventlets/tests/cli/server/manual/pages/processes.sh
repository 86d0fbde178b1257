# shellcheck shell=bash
cp "$CHECKOUT/bench/order.bpmn" model.bpmn
run 1
printed | has "$(tail -n 1 examples/orders/violation/expected.jsonl)"
