"""Decimals as Avro, Protobuf and Kafka Connect all write them."""

from redraftd.engine.formats.faults import Refusal

MAX_BYTES, MAX_SCALE = 64, 150


def decimal(unscaled: bytes, scale: int) -> int | float:
    """The nearest double, or a whole number exactly, since it may be an id.

    >>> decimal(bytes([0x01, 0x64, 0x72]), 2)
    912.5
    """
    if len(unscaled) > MAX_BYTES or abs(scale) > MAX_SCALE:
        raise Refusal("limit", f"a decimal has more than {MAX_BYTES} bytes, or a scale beyond {MAX_SCALE}")
    digits, power = int.from_bytes(unscaled, signed=True), int(10 ** abs(scale))
    return digits / power if scale > 0 else digits * power
