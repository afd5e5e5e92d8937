"""Checks an Attestation's evidence with tpm2-tools."""

import base64
import hashlib

from support import run


def is_quote_good(spec, directory):
    evidence = spec["evidence"]
    files = {"-u": spec["attestationKey"], "-m": evidence["quote"], "-s": evidence["signature"]}
    for flag, content in files.items():
        (directory / f"quote{flag}").write_bytes(base64.b64decode(content))
    challenge = hashlib.sha256((evidence["nonce"] + evidence["report"]).encode()).hexdigest()
    words = [word for flag in files for word in [flag, directory / f"quote{flag}"]]
    return run("tpm2_checkquote", *words, "-q", challenge, check=False).returncode == 0
