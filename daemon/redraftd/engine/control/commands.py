"""The messages of the control topic, each one JSON object."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from redraft.errors import RedraftError
from redraftd.engine.control.export import Export

Name = Annotated[str, Meta(min_length=1, max_length=256)]
Whole = Annotated[int, Meta(ge=0, le=2**62)]

MESSAGE_BYTES = 512 * 1024  # so that a task can pass one on
PART_BYTES = 256 * 1024
COMMAND_BYTES = 256 * 2**20
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Message(msgspec.Struct, tag_field="command", kw_only=True, forbid_unknown_fields=True):
    @property
    def key(self) -> str:
        """The task that is home to this name takes the message."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class Command(Message, kw_only=True):
    who: Name
    why: Annotated[str, Meta(min_length=1, max_length=2000)]
    id: Name | None = None  # a command that has one is applied once, however often it is sent


class TenantCommand(Command, kw_only=True):
    tenant: Name

    @property
    def key(self) -> str:
        return self.tenant


class SetRule(TenantCommand, tag="set-rule", kw_only=True):
    rule: Annotated[str, Meta(min_length=1)] | dict[str, Any]
    create: bool = False


class Freeze(TenantCommand, tag="freeze"):
    pass


class Unfreeze(TenantCommand, tag="unfreeze"):
    pass


class Decision(TenantCommand, kw_only=True, omit_defaults=True):
    """On a pending revision. The digest makes sure that it, and the rule in force, are those seen."""

    revision: Whole
    digest: Name | None = None


class Approve(Decision, tag="approve"):
    pass


class Reject(Decision, tag="reject"):
    pass


class Rollback(TenantCommand, tag="rollback", kw_only=True):
    time: Whole | None = None
    revision: Whole | None = None
    checkpoint: Whole | None = None
    keep_waiting: bool = False

    def __post_init__(self) -> None:
        if [self.time, self.revision, self.checkpoint].count(None) != 2:
            raise RedraftError("A rollback needs exactly one of a time, a revision and a checkpoint.")


class Reset(TenantCommand, tag="reset"):
    pass


class Retry(TenantCommand, tag="retry"):
    pass


class Import(TenantCommand, tag="import", kw_only=True):
    file: Export
    replace: bool = False


class Delete(TenantCommand, tag="delete"):
    pass


class DeadLetter(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A refused message, with the topic, partition and offset at which it first stood."""

    span: tuple[Whole, Whole]  # in its own log: it is the last of these offsets, and the only message
    topic: Name
    partition: Whole
    offset: Whole
    time: Whole
    is_label: bool
    key: bytes | None
    value: bytes | None
    headers: bytes = b""  # packed

    def __post_init__(self) -> None:
        if self.span[0] >= self.span[1]:
            raise RedraftError("A span must end after it starts.")


class Replay(Command, tag="replay", kw_only=True):
    log: Name  # one partition of the dead letters
    letters: list[DeadLetter]

    @property
    def key(self) -> str:
        return self.log


class Part(Message, tag="part", kw_only=True):
    """A piece of a command that is too long for one message."""

    to: Name
    id: Name
    index: Whole
    count: Whole
    data: bytes

    @property
    def key(self) -> str:
        return self.to


AnyTenantCommand = SetRule | Freeze | Unfreeze | Approve | Reject | Rollback | Reset | Retry | Import | Delete
AnyMessage = AnyTenantCommand | Replay | Part
_decoder = msgspec.json.Decoder(AnyMessage)


def read(value: bytes | None, most: int = MESSAGE_BYTES) -> AnyMessage:
    if len(value or b"") > most:
        raise RedraftError(f"A command of more than {most:,} bytes must be sent in parts.")
    try:
        message: AnyMessage = _decoder.decode(value or b"")
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RedraftError(f"This is not a command: {error}") from None
    return message


def write(command: Command) -> Iterator[bytes]:
    """The command as one message, or as parts. It is checked first."""
    try:
        whole = msgspec.json.encode(command)
    except (UnicodeError, OverflowError) as error:
        raise RedraftError(f"This is not a command: {error}") from None
    if len(whole) > COMMAND_BYTES:
        raise RedraftError(f"The command has {len(whole):,} bytes, and the limit is {COMMAND_BYTES:,}.")
    read(whole, COMMAND_BYTES)
    if len(whole) <= MESSAGE_BYTES:
        yield whole
        return
    starts = range(0, len(whole), PART_BYTES)
    for index, start in enumerate(starts):
        data = whole[start : start + PART_BYTES]
        yield msgspec.json.encode(
            Part(to=command.key, id=command.id or "-", index=index, count=len(starts), data=data)
        )


def moment(time: int) -> str:
    """A time as people read it, and as `--to` takes it.

    >>> moment(86_400_500)
    '1970-01-02T00:00:00.500Z'
    """
    try:
        return (_EPOCH + timedelta(milliseconds=time)).isoformat(timespec="milliseconds")[:-6] + "Z"
    except OverflowError:
        return str(time)
