# shellcheck shell=bash
replace FILE examples/orders/epc-implicit/order.epml
replace '\[--process ID\]' ''
run 1
printed | has BPMNDiagram
printed | has wsbpel
