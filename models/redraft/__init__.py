"""Rule revisers and mergeable models. Nothing here knows of Kafka, HTTP or the command line."""
