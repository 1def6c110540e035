"""The programs that Redraft is measured against: python -m benchmarks.daemon.peers PEER BROKER NAME

Each reads NAME.instances and writes NAME.predictions in transactions. The Quix programs keep one River model
per tenant in a dictionary. They store no state, which spares them a cost that Redraft pays.
"""

import asyncio
import logging
import sys
import tempfile
from collections import defaultdict
from typing import Any


async def bare(broker: str, name: str) -> None:
    """Copies batches with the Kafka client that Redraft uses, and looks at no value."""
    from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

    logging.disable(logging.ERROR)  # while a new broker elects its coordinators
    consumer = AIOKafkaConsumer(
        f"{name}.instances",
        bootstrap_servers=broker,
        group_id=name,
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        max_partition_fetch_bytes=4 << 20,
    )
    producer = AIOKafkaProducer(bootstrap_servers=broker, transactional_id=name, max_batch_size=900_000)
    async with consumer, producer:
        while True:
            if not (fetched := await consumer.getmany(timeout_ms=100)):
                continue
            async with producer.transaction():
                for (_, partition), records in fetched.items():
                    batch = producer.create_batch()
                    for record in records:
                        while batch.append(key=record.key, value=record.value, timestamp=None) is None:
                            await producer.send_batch(batch, f"{name}.predictions", partition=partition)
                            batch = producer.create_batch()
                    await producer.send_batch(batch, f"{name}.predictions", partition=partition)
                offsets = {partition: records[-1].offset + 1 for partition, records in fetched.items()}
                await producer.send_offsets_to_transaction(offsets, name)


def river_model(peer: str) -> Any:
    from river import compose, linear_model, naive_bayes, preprocessing

    if peer == "bayes":
        return naive_bayes.GaussianNB()
    if peer == "logistic":
        return linear_model.LogisticRegression()
    categories = compose.SelectType(str) | preprocessing.OneHotEncoder(drop_zeros=True)
    numbers = compose.SelectType(float, int) | preprocessing.StandardScaler()
    return (categories + numbers) | linear_model.LogisticRegression()


def quix(peer: str, broker: str, name: str) -> None:
    from quixstreams import Application

    models: dict[str, Any] = defaultdict(lambda: river_model(peer))
    mistakes: dict[str, int] = defaultdict(int)

    def predict_and_learn(record: dict[str, Any]) -> dict[str, Any]:
        tenant, features, label = record["tenant"], record["features"], record["label"]
        probability = models[tenant].predict_proba_one(features).get(True, 0.0)
        models[tenant].learn_one(features, label)
        mistakes[tenant] += (probability > 0.5) != label
        verdict = {"prediction": probability > 0.5, "probability": probability, "mistakes": mistakes[tenant]}
        return {"tenant": tenant, "id": record["id"], "label": label, **verdict}

    app = Application(
        broker_address=broker,
        consumer_group=name,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=1.0,
        state_dir=tempfile.gettempdir() + "/quix-state",
        loglevel="WARNING",
    )
    app.dataframe(app.topic(f"{name}.instances")).apply(predict_and_learn).to_topic(
        app.topic(f"{name}.predictions")
    )
    app.run()


if __name__ == "__main__":
    peer, *where = sys.argv[1:]
    asyncio.run(bare(*where)) if peer == "bare" else quix(peer, *where)
