"""The files with which a client reaches a cluster that uses TLS."""

import codecs
import os
import re
import ssl
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

import grpc

from dfnode._errors import InvalidArgumentError

_Path: TypeAlias = str | os.PathLike[str] | None

# What a node's certificate names, in place of its host.
NODE_NAME = "node.dfnode.internal"
_MAX_FILE_BYTES = 4 << 20
_TOKEN = re.compile(rb"[\w-]+\.[\w-]+\.[\w-]*")


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """The files of a client, which are read again whenever it connects. With none, it uses no TLS.

    dir: a directory as 'dfnode certs' writes it. It supplies the others from its ca.crt, tls.crt, tls.key
        and token, but neither a certificate nor a token if one of the two is given.
    cacert: the CAs that the nodes' certificates are from.
    cert, key, token_file: prove who the client is.
    """

    dir: _Path = None
    cacert: _Path = None
    cert: _Path = None
    key: _Path = None
    token_file: _Path = None

    @classmethod
    def from_env(cls) -> Self:
        """Read $DFNODE_TLS_DIR, $DFNODE_CACERT, $DFNODE_CERT, $DFNODE_KEY and $DFNODE_TOKEN_FILE."""
        variables = {field.name: f"DFNODE_{field.name.upper()}" for field in fields(cls)}
        variables["dir"] = "DFNODE_TLS_DIR"
        return cls(**{name: os.environ.get(variable) or None for name, variable in variables.items()})


def resolve(given: Credentials) -> Credentials:
    """Return the files that are to be used, by absolute paths and with no dir."""
    paths = {name: Path(path).absolute() for name, path in vars(given).items() if path}
    if directory := paths.pop("dir", None):
        usual = {"cacert": "ca.crt"}
        if not paths.keys() & {"cert", "key", "token_file"}:
            usual |= {"cert": "tls.crt", "key": "tls.key", "token_file": "token"}
        paths = {
            name: directory / file for name, file in usual.items() if (directory / file).exists()
        } | paths
        if "cacert" not in paths:
            raise InvalidArgumentError(f"the TLS directory {directory} holds no ca.crt")
    if paths and "cacert" not in paths:
        raise InvalidArgumentError(
            "credentials need the cluster's CA certificate too, to tell its nodes from impostors"
        )
    if ("cert" in paths) != ("key" in paths):
        raise InvalidArgumentError("a certificate and its key go together, but there is only one of them")
    return Credentials(**paths)


class _Contents(NamedTuple):
    cacert: bytes
    cert: bytes
    key: bytes
    token: bytes


class Keys:
    """The last contents of resolved credentials that fitted together."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._good: _Contents | None = None
        if credentials.cacert:
            self._reload()

    def open(
        self, target: str, options: list[tuple[str, int | str]]
    ) -> tuple[grpc.Channel, list[tuple[str, str]]]:
        """Return a channel, and the metadata for its calls."""
        if self._good is None:
            return grpc.insecure_channel(target, options), []
        with suppress(InvalidArgumentError):  # files are being replaced
            self._reload()
        cacert, cert, key, token = self._good
        tls = grpc.ssl_channel_credentials(cacert, key or None, cert or None)
        channel = grpc.secure_channel(target, tls, [*options, ("grpc.ssl_target_name_override", NODE_NAME)])
        return channel, [("authorization", f"Bearer {token.decode()}")] if token else []

    def _reload(self) -> None:
        contents = self._read()
        if contents != self._good:
            self._check(contents)
            if contents != self._read():
                raise InvalidArgumentError("the files of the credentials changed while they were read")
            self._good = contents

    def _read(self) -> _Contents:
        files = self._credentials
        return _Contents(*map(_read_text, (files.cacert, files.cert, files.key, files.token_file)))

    def _check(self, contents: _Contents) -> None:
        """Find what gRPC would only report as a failure to connect."""
        files, context = self._credentials, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            context.load_verify_locations(cadata=contents.cacert.decode("ascii", "ignore") or "none")
        except ssl.SSLError:
            raise InvalidArgumentError(f"{files.cacert} does not hold whole certificates in PEM") from None
        if files.token_file and not _TOKEN.fullmatch(contents.token):
            raise InvalidArgumentError(f"{files.token_file} does not hold a token")
        try:
            # OpenSSL takes a pair only from files, and cannot read those in UTF-16.
            if files.cert and files.key and not any(_is_utf16(_read(f)) for f in (files.cert, files.key)):
                context.load_cert_chain(files.cert, files.key, password="")
        except OSError:
            raise InvalidArgumentError(
                f"{files.key} does not hold the key of {files.cert}, in PEM and without a password"
            ) from None


def _read(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > _MAX_FILE_BYTES:
        raise InvalidArgumentError(f"{path} is over the limit of {_MAX_FILE_BYTES} bytes")
    return data


def _is_utf16(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _read_text(path: _Path) -> bytes:
    data = _read(path) if path else b""
    return data.decode("utf-16" if _is_utf16(data) else "utf-8-sig", "replace").strip().encode()
