"""Reading producers' messages."""

from redraftd.engine.formats.decoder import Decoded, Decoder

__all__ = ["Decoded", "Decoder"]
