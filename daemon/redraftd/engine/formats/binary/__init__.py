"""Avro and Protobuf, written as JSON by a kernel that follows their schema."""
