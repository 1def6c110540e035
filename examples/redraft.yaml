# For the simulated payments in this folder, and for `redraft demo --feed`. The rule is model-written.
name: fraud
kafka:
  bootstrap_servers: localhost:9092
model:
  rule: amount > 500 and not verified or attempts >= 4
