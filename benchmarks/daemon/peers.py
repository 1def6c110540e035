"""The programs that Redraft is measured against: python -m benchmarks.daemon.peers PEER BROKER NAME FOLDER

Each reads NAME.instances and writes NAME.predictions in transactions. The Quix programs read and write JSON
with msgspec, and keep one River model per tenant in a dictionary. Most store no state, which spares them a
cost that Redraft pays. One whose name ends in -stored gives Redraft's guarantee: it also puts each changed
model in Quix's state store, whose changelog commits with the predictions.
"""

import asyncio
import logging
import pickle
import sys
from typing import Any

import msgspec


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


def quix(peer: str, broker: str, name: str, folder: str) -> None:
    from quixstreams import Application, State
    from quixstreams.models import JSONDeserializer, JSONSerializer

    kind, _, stored = peer.partition("-")
    tenants: dict[str, list[Any]] = {}  # each one's model and mistakes

    def predict_and_learn(record: dict[str, Any]) -> dict[str, Any]:
        tenant, features, label = record["tenant"], record["features"], record["label"]
        own = tenants.get(tenant) or tenants.setdefault(tenant, [river_model(kind), 0])
        probability = own[0].predict_proba_one(features).get(True, 0.0)
        own[0].learn_one(features, label)
        own[1] += (probability > 0.5) != label
        verdict = {"prediction": probability > 0.5, "probability": probability, "mistakes": own[1]}
        return {"tenant": tenant, "id": record["id"], "label": label, **verdict}

    def with_state(record: dict[str, Any], state: State) -> dict[str, Any]:
        """The store is read once a tenant. Quix holds writes in memory, and commits a key's last."""
        tenant = record["tenant"]
        if tenant not in tenants and (saved := state.get_bytes("model")):
            tenants[tenant] = pickle.loads(saved)
        prediction = predict_and_learn(record)
        state.set_bytes("model", pickle.dumps(tenants[tenant], pickle.HIGHEST_PROTOCOL))
        return prediction

    app = Application(
        broker_address=broker,
        consumer_group=name,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=1.0,
        state_dir=folder,
        loglevel="WARNING",
    )
    instances = app.topic(f"{name}.instances", value_deserializer=JSONDeserializer(msgspec.json.decode))
    predictions = app.topic(f"{name}.predictions", value_serializer=JSONSerializer(msgspec.json.encode))
    work = with_state if stored else predict_and_learn
    app.dataframe(instances).apply(work, stateful=bool(stored)).to_topic(predictions)
    app.run()


if __name__ == "__main__":
    peer, *where = sys.argv[1:]
    asyncio.run(bare(*where[:2])) if peer == "bare" else quix(peer, *where)
