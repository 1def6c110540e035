# For the tutorial's simulated payments, cards.csv. The rules are model-written.
name: tutorial
kafka:
  bootstrap_servers: localhost:9092
topics:
  instances: payments
  labels: chargebacks
input:
  instances: {tenant: shop, id: payment, time: time, features: "."}
  late_labels: {tenant: shop, id: payment, label: chargeback}
labels:
  wait: 15d
model:
  rule:
    large and unverified: amount > 500 and not verified
    many attempts: attempts >= 4
  entities: [card]
  decide: rule
  approve: manual
