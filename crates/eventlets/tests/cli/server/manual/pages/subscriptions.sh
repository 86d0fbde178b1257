# shellcheck shell=bash
cp -r examples/cold-chain app
background receiver '[0-9]' python3 examples/telco/telco2.py 0
replace https://ops.example.com "http://127.0.0.1:$(grep -oE '[0-9]+$' ../receiver.log)"
block toml 1 >app/eventlets.toml
eventlets check app
# No mail is sent.
sed -i '/^\[mail\]/,$d' app/eventlets.toml
eventlets serve app
run 1
printed | has 'Slow porting'
