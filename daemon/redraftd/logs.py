"""Logs as one JSON object a line, on standard error."""

import logging
from datetime import UTC, datetime

import msgspec

LIBRARIES = ("aiokafka", "asyncio", "faust", "kafka", "mode")
_log = logging.getLogger("redraft")
_encode = msgspec.json.Encoder(enc_hook=str).encode


def info(event: str, message: str, **fields: object) -> None:
    _log.info(message, extra={"fields": {"event": event, **fields}})


def warning(event: str, message: str, **fields: object) -> None:
    _log.warning(message, extra={"fields": {"event": event, **fields}})


def error(event: str, message: str, trace: BaseException | None = None, **fields: object) -> None:
    _log.error(message, exc_info=trace, extra={"fields": {"event": event, **fields}})


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage().encode(errors="replace").decode(),
            **getattr(record, "fields", {"event": record.name}),
        }
        if record.exc_info:
            line["trace"] = self.formatException(record.exc_info).encode(errors="replace").decode()
        return _encode(line).decode()


def configure(verbose: bool = False) -> None:
    """The Kafka clients repeat each failure many times a second, so they speak only if `verbose`.

    Their debug level is never used: it prints requests, passwords included.
    """
    handler = logging.StreamHandler()
    handler.setFormatter(_Json())
    if not verbose:
        handler.addFilter(lambda record: record.name.partition(".")[0] not in LIBRARIES)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    _log.setLevel(logging.INFO)
