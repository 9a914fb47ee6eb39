"""Packs in S3, under a prefix of their own.

Copies are kept in temporary files that have no name, so they end with the process, however that ends.
"""

from __future__ import annotations

import os
import re
import resource
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO, Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from footfall.errors import StoreError, UnreachableError, UsageError
from footfall.store.address import SEGMENTS_URL, Address
from footfall.store.cluster.copies import Copies
from footfall.store.folder import CHUNK_BYTES, Folder, failing_as

_URL = re.compile(r"s3://([A-Za-z0-9._-]+)(?:/+([^?#@]*?))?/*")
_DISK_BYTES = 8 << 30
_READS_BEFORE_COPY = 8  # of parts of a file. A page of hits needs a block or two of each, and a scan needs them all
# The timeout for connecting also limits each pause while a body is sent, so it cannot be the shorter one.
_CONFIG = Config(
    connect_timeout=15, read_timeout=15, retries={"mode": "standard", "total_max_attempts": 3}, max_pool_connections=32
)


def _room(file: IO[bytes]) -> int:
    """No less than its share of the files that the process may have open."""
    most_open = max(resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2, 1)
    return max(os.fstat(file.fileno()).st_size, _DISK_BYTES // most_open)


@cache
def _shared(address: Address) -> Bucket:
    return Bucket(address)


class Bucket(Folder):
    def __init__(self, address: Address) -> None:
        if not (found := _URL.fullmatch(address.segments_url or "")):
            raise UsageError(f"{SEGMENTS_URL} must be like s3://bucket/prefix; AWS's own settings give the rest")
        self._address, self._bucket, self._prefix = address, found[1], f"{found[2]}/" if found[2] else ""
        try:
            self._client = boto3.Session().client("s3", config=_CONFIG)
        except (BotoCoreError, ValueError) as error:  # whose text may quote a setting
            raise UsageError(f"the AWS settings cannot be used ({type(error).__name__})") from None
        self._copies, self._reads = Copies(address, _DISK_BYTES, _room), Counter[str]()

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker has one for all its tasks."""
        return _shared, (self._address,)

    def place(self, name: str = "") -> str:
        return f"s3://{self._bucket}/{self._prefix}{name}"

    @contextmanager
    def _trying(self, action: str, name: str = "") -> Iterator[None]:
        """Only the kind of a refusal is passed on: a server's own words may quote the request's credentials."""
        try:
            yield
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code")
            if code == "NoSuchKey":
                raise StoreError(f"cannot {action} {self.place(name)}: it is missing") from FileNotFoundError()
            raise UnreachableError(f"cannot {action} {self.place(name)}: S3 answered {code}") from None
        except (BotoCoreError, ValueError) as error:
            cause = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__.removesuffix("Error")).lower()
            raise UnreachableError(f"cannot {action} {self.place(name)}: S3 is out of reach ({cause})") from None

    def names(self) -> list[str]:
        lister = self._client.get_paginator("list_objects_v2")
        with self._trying("list"):
            pages = lister.paginate(Bucket=self._bucket, Prefix=self._prefix, Delimiter="/")
            return [each["Key"].removeprefix(self._prefix) for page in pages for each in page.get("Contents", ())]

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        """In one request, since the parts of an unfinished upload would be out of an erasure's sight."""
        body = b"".join(chunks)
        with self._trying("write", name):
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=body)

    def chunks(self, name: str) -> Iterator[bytes]:
        with self._trying("read", name):
            yield from self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)["Body"].iter_chunks(
                CHUNK_BYTES
            )

    def source(self, name: str) -> IO[bytes]:
        """Opened anew, because Polars moves the position, and other threads are reading too."""
        copy = self._copy(name)
        return open(f"/proc/self/fd/{copy.fileno()}", "rb")

    def _copy(self, name: str) -> IO[bytes]:
        def fetch() -> IO[bytes]:
            with failing_as(f"keep a copy of {self.place(name)} in {tempfile.gettempdir()}", OSError):
                file = tempfile.TemporaryFile()  # noqa: SIM115
                file.writelines(self.chunks(name))
                file.flush()
            return file

        return self._copies.keep((name.partition(".")[0],), name, fetch)

    def read(self, name: str, offset: int = 0, size: int = -1) -> bytes:
        if size > 0 and not self._copies.holds((name.partition(".")[0],), name):
            self._reads[name] += 1
            if self._reads[name] < _READS_BEFORE_COPY:
                wanted = f"bytes={offset}-{offset + size - 1}"
                with self._trying("read", name):
                    answer = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name, Range=wanted)
                    return bytes(answer["Body"].read())
            del self._reads[name]
        file = self._copy(name)
        return os.pread(file.fileno(), os.fstat(file.fileno()).st_size if size < 0 else size, offset)

    def delete(self, name: str) -> bool:
        """With every version of it: a bucket that keeps versions would only hide it."""
        key = self._prefix + name
        with self._trying("delete", name):
            try:
                listed = self._client.list_object_versions(Bucket=self._bucket, Prefix=key).get("Versions", ())
            except ClientError as error:
                if error.response.get("Error", {}).get("Code") != "NotImplemented":  # by a server that keeps none
                    raise
                self._client.delete_object(Bucket=self._bucket, Key=key)
                return True
            for each in listed:  # "null" too, which is the version of an object from before versions were kept
                if each["Key"] == key:
                    self._client.delete_object(Bucket=self._bucket, Key=key, VersionId=each["VersionId"])
        return True

    def close(self) -> None:
        self._copies.close()
