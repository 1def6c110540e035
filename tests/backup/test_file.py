"""A backup that is not exactly as it was written is refused."""

import io

import pytest

from redraft.errors import RedraftError
from redraftd.backup.file import Backup, BackupWriter, Header, Kind
from redraftd.kafka.state_format import VERSION, Head


def written(version=VERSION):
    writer = BackupWriter(file := io.BytesIO(), Header("test", 0, {}, [Head(version, "test", 1)]))
    writer.add(0, Kind.PART, b"models", "tenants/0")
    writer.add(0, Kind.JOURNAL, b"events")
    writer.finish()
    return file.getvalue()


def test_every_cut_and_every_changed_byte_is_refused():
    whole = written()
    assert [one.data for one in Backup(io.BytesIO(whole), "f").entries(0, Kind.JOURNAL)] == [b"events"]
    for at in range(len(whole)):
        for data in (
            whole[:at],
            whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :],
            whole + whole[: at + 1],
        ):
            with pytest.raises(RedraftError, match=r"not a backup|cut short or altered"):
                Backup(io.BytesIO(data), "f")


def test_a_later_version_is_refused():
    with pytest.raises(RedraftError, match="later Redraft"):
        Backup(io.BytesIO(written(VERSION + 1)), "f")
