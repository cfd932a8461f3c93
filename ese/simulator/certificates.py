"""The simulator's own CA. Its private key is never stored, and its name tells clients what they face."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ese.errors import FileError
from ese.sources.tls import SIMULATOR_ORGANIZATION
from ese.storage.files import file_errors, new_file
from ese.text import shown

LOOPBACK = "127.0.0.1"
CA_FILE = "simulator-ca.pem"
_PEM = serialization.Encoding.PEM
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


def paths(folder: Path, holder: str) -> tuple[Path, Path]:
    """A holder's certificate and private key."""
    return folder / f"simulator-{holder}.pem", folder / f"simulator-{holder}.key"


def provide(folder: Path, servers: Sequence[str], clients: Sequence[str]) -> None:
    """Keeps a whole set from an earlier run, so that clients outlive a restart."""
    files = [folder / CA_FILE, *(path for holder in (*servers, *clients) for path in paths(folder, holder))]
    with file_errors(folder, "write"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        present = [path.exists() for path in files]
    if all(present):
        return
    if any(present):
        raise FileError(f"{shown(folder)} holds other certificates of a simulator; name a new folder")
    signer = ec.generate_private_key(ec.SECP256R1())
    authority = (
        _draft("CA", signer, signer)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
    )
    contents = [authority.sign(signer, hashes.SHA256()).public_bytes(_PEM)]
    for holder in (*servers, *clients):
        contents += _issue(holder, signer, server=holder in servers)
    for path, content in zip(files, contents, strict=True):
        with new_file(path) as file:
            file.write(content)


def _issue(holder: str, signer: ec.EllipticCurvePrivateKey, *, server: bool) -> tuple[bytes, bytes]:
    key = ec.generate_private_key(ec.SECP256R1())
    purpose = ExtendedKeyUsageOID.SERVER_AUTH if server else ExtendedKeyUsageOID.CLIENT_AUTH
    draft = _draft(holder, key, signer).add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
    if server:
        address = x509.SubjectAlternativeName([x509.IPAddress(ip_address(LOOPBACK))])
        draft = draft.add_extension(address, critical=False)
    return (
        draft.sign(signer, hashes.SHA256()).public_bytes(_PEM),
        key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    )


def _draft(
    holder: str, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(_name(holder))
        .issuer_name(_name("CA"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
    )


def _name(holder: str) -> x509.Name:
    organization = x509.NameAttribute(NameOID.ORGANIZATION_NAME, SIMULATOR_ORGANIZATION)
    return x509.Name([organization, x509.NameAttribute(NameOID.COMMON_NAME, holder)])
