"""TLS and SASL, as the keyword arguments that kafka-python and aiokafka share."""

import asyncio
import ssl
import time
from base64 import b64encode
from typing import Any
from urllib.parse import quote_plus, urlencode

import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider

from redraft.errors import RedraftError
from redraftd.config.kafka import Kafka, Sasl, Tls


def connection(kafka: Kafka) -> dict[str, Any]:
    """What a kafka-python client needs to connect."""
    options: dict[str, Any] = {"bootstrap_servers": kafka.servers, "client_id": "redraft"}
    protocol = "SSL" if kafka.tls else "PLAINTEXT"
    if kafka.tls:
        options["ssl_context"] = tls_context(Tls() if kafka.tls is True else kafka.tls, "kafka.tls")
    if sasl := kafka.sasl:
        protocol = f"SASL_{protocol}"
        options["sasl_mechanism"] = sasl.mechanism
        if sasl.mechanism == "OAUTHBEARER":
            options["sasl_oauth_token_provider"] = Tokens(sasl)
        else:
            options["sasl_plain_username"] = sasl.username
            options["sasl_plain_password"] = _Hidden(sasl.secret("password"))
    return options | {"security_protocol": protocol}


def async_connection(kafka: Kafka) -> dict[str, Any]:
    """What an aiokafka client needs to connect."""
    from aiokafka.abc import AbstractTokenProvider

    options = connection(kafka)
    if "sasl_oauth_token_provider" in options:
        tokens: Tokens = options["sasl_oauth_token_provider"]

        class AsyncTokens(AbstractTokenProvider):  # type: ignore[misc]
            extensions = tokens.extensions

            async def token(self) -> str:
                return await asyncio.to_thread(tokens.token)

        options["sasl_oauth_token_provider"] = AsyncTokens()
    return options


class _Hidden(str):
    """kafka-python prints its settings at debug level."""

    def __repr__(self) -> str:
        return "'...'"


def tls_context(tls: Tls, where: str) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
    except OSError as error:
        raise RedraftError(f"{where}: cannot load {tls.ca_file}: {error.strerror}.") from None
    if tls.cert_file:
        try:
            # With no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(tls.cert_file, tls.key_file, tls.secret("key_password") or "")
        except OSError as error:
            raise RedraftError(
                f"{where}: cannot load {tls.cert_file} and its key: {error.strerror}. "
                "Check cert_file, key_file and key_password_file."
            ) from None
    return context


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """OAuth tokens: from a file that is read for each connection, or by the client credentials grant."""

    def __init__(self, sasl: Sasl, where: str = "kafka.sasl") -> None:
        self._sasl, self._where = sasl, where
        self._token, self._renew_at = "", 0.0
        self.token()  # fail now, with a clear message

    def extensions(self) -> dict[str, str]:
        return self._sasl.extensions

    def token(self) -> str:
        if self._sasl.token_url is None:
            return self._sasl.secret("token") or ""
        if time.monotonic() >= self._renew_at:
            grant = self._request(self._sasl.token_url)
            self._token, self._renew_at = grant.access_token, time.monotonic() + grant.expires_in / 2
        return self._token

    def _request(self, url: str) -> _Grant:
        from urllib.request import Request, urlopen

        sasl = self._sasl
        form = {"grant_type": "client_credentials"} | ({"scope": sasl.scope} if sasl.scope else {})
        client = ":".join(quote_plus(part or "") for part in (sasl.username, sasl.secret("password")))
        request = Request(url, urlencode(form).encode())
        request.add_unredirected_header("Authorization", f"Basic {b64encode(client.encode()).decode()}")
        try:
            with urlopen(request, timeout=10) as response:
                return msgspec.json.decode(response.read(), type=_Grant, strict=False)
        except (OSError, msgspec.MsgspecError) as error:
            raise RedraftError(f"{self._where}.token_url gave no token: {error}") from None
