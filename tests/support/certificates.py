"""Certificates for servers on loopback."""

import subprocess
from pathlib import Path

from tests.support.needs import need_program


def self_signed(folder: Path, owner: str) -> Path:
    """Writes OWNER.crt, which is for 127.0.0.1 alone, and OWNER.key. Gives the first."""
    request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={owner} -days 1"
    request += f" -addext subjectAltName=IP:127.0.0.1 -keyout {owner}.key -out {owner}.crt"
    subprocess.run([need_program("openssl"), *request.split()], cwd=folder, check=True, capture_output=True)
    return folder / f"{owner}.crt"
