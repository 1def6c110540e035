# For the simulated payments of `redraft demo --feed`. The rule is model-written.
name: fraud
kafka:
  bootstrap_servers: kafka:19092
model:
  rule: amount > 500 and not verified or attempts >= 4
challengers:
  bayes: {kind: naive-bayes}
tenants:
  bookshop:
    model: {approve: manual} # so that the console has a revision to review
labels:
  wait: 10m
