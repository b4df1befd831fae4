"""A server's self-signed TLS certificate, and tokens that pin it.

A token has the form `rts-SECRET-FINGERPRINT`. The client checks the server's certificate against
FINGERPRINT before it sends the token, so no certificate authority or certificate file is needed.
"""

import datetime
import hashlib
import re
import secrets
import ssl
from pathlib import Path

from filelock import FileLock

from rts_arena.common.errors import UserError
from rts_arena.common.files import create_private_directory, write_atomically

SERVER_NAME = "rts-arena"


def compute_fingerprint(certificate: str) -> str:
    """Return the first 40 hexadecimal digits of the SHA-256 of the PEM `certificate`."""
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).hexdigest()[:40]


def get_token_fingerprint(token: str) -> str:
    """Return the certificate fingerprint in `token`, or raise `UserError` if it is malformed."""
    if not (match := re.fullmatch(r"rts-[0-9a-f]{32}-([0-9a-f]{40})", token)):
        raise UserError("the token is malformed; expected 77 characters that start with rts-")
    return match[1]


class TlsCredentials:
    """A server's key, certificate and tokens, created on first use in `data_directory/secrets`.

    Only the current user can read that directory.
    """

    def __init__(self, data_directory: Path) -> None:
        self._directory = create_private_directory(data_directory / "secrets")
        self.certificate_file = self._directory / "certificate.pem"
        self.key_file = self._directory / "key.pem"
        with self._create_lock():
            if not self.certificate_file.exists():
                key, certificate = _generate_key_and_certificate()
                write_atomically(self.key_file, key)
                write_atomically(self.certificate_file, certificate)
        self.key = self.key_file.read_bytes()
        self.certificate = self.certificate_file.read_bytes()

    def generate_token(self) -> str:
        return f"rts-{secrets.token_hex(16)}-{compute_fingerprint(self.certificate.decode())}"

    def get_token_file(self, purpose: str) -> Path:
        """Return the file that holds the persistent token for `purpose`, creating it if needed."""
        path = self._directory / f"{purpose}.token"
        with self._create_lock():
            if not path.exists():
                write_atomically(path, self.generate_token().encode() + b"\n")
        return path

    def get_token(self, purpose: str) -> str:
        return self.get_token_file(purpose).read_text().strip()

    def _create_lock(self) -> FileLock:
        return FileLock(self._directory / "lock")


def _generate_key_and_certificate() -> tuple[bytes, bytes]:
    """Return a new private key and its self-signed certificate, both in PEM format."""
    # cryptography is slow to import, and is needed only once per data directory.
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, SERVER_NAME)])
    now, year = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=365)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - year)
        .not_valid_after(now + 50 * year)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(SERVER_NAME)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    encoding = serialization.Encoding.PEM
    key_format, encryption = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(encoding, key_format, encryption), certificate.public_bytes(encoding)
