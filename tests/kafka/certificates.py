"""A throwaway certificate authority."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat


class Authority:
    def __init__(self, path):
        self.path, self.key = str(path), ec.generate_private_key(ec.SECP256R1())
        usage = x509.KeyUsage(*[False] * 5, True, True, False, False)
        path.write_bytes(self._sign("authority", self.key, x509.BasicConstraints(True, None), usage))

    def issue(self, path, name, password=None):
        """One file with a key and its certificate, which is good for 127.0.0.1 and no host name."""
        key = ec.generate_private_key(ec.SECP256R1())
        lock = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
        address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
        path.write_bytes(
            key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, lock) + self._sign(name, key, address)
        )
        return str(path)

    def _sign(self, name, key, *extensions):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            x509.Name.from_rfc4514_string("CN=authority"),
            x509.Name.from_rfc4514_string(f"CN={name}"),
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=1),
            now + timedelta(days=1),
        )
        own = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        for extension in (*extensions, own, issuer):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(self.key, hashes.SHA256()).public_bytes(Encoding.PEM)
