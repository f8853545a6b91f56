"""A throw-away certificate authority and a server certificate for loopback."""

from dataclasses import dataclass
from pathlib import Path

import trustme

from tests.servers.ports import LOOPBACK


@dataclass(frozen=True)
class Certificates:
    ca: Path
    certificate: Path
    key: Path


def issue_certificates(folder: Path) -> Certificates:
    files = Certificates(folder / "ca.pem", folder / "server.pem", folder / "server.key")
    authority = trustme.CA()
    issued = authority.issue_cert(LOOPBACK, "localhost")
    authority.cert_pem.write_to_path(files.ca)
    issued.cert_chain_pems[0].write_to_path(files.certificate)
    issued.private_key_pem.write_to_path(files.key)
    files.key.chmod(0o600)  # PostgreSQL refuses a key that others can read.
    return files
