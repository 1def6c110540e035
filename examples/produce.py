"""Stands in for a payment system: publishes cards.csv as payments, and later as chargebacks."""

import argparse
import csv
import json
import time
from operator import itemgetter
from pathlib import Path

from kafka import KafkaProducer

from redraftd.config import load
from redraftd.kafka.topics import topic_names

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--config", type=Path, required=True, help="Names the broker and the two topics.")
parser.add_argument("--seconds", type=float, default=10, help="How long the four months take.")
options = parser.parse_args()
config = load(options.config)
topics = topic_names(config)

events = []
with Path(__file__).with_name("cards.csv").open() as file:
    for row in csv.DictReader(file):
        chargeback, reported = row.pop("chargeback"), row.pop("reported")
        payment = row | {name: json.loads(row[name]) for name in ("amount", "verified", "attempts")}
        events.append((row["time"], topics["instances"], payment))
        if chargeback:
            label = {"shop": row["shop"], "payment": row["payment"], "chargeback": True}
            events.append((reported, topics["labels"], label))

producer = KafkaProducer(bootstrap_servers=config.kafka.bootstrap_servers)
for _, topic, message in sorted(events, key=itemgetter(0)):
    producer.send(topic, json.dumps(message).encode(), key=message["shop"].encode())
    time.sleep(options.seconds / len(events))
producer.close()
print(f"Sent {len(events):,} messages.")
