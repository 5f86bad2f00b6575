"""The endpoint and keys of an object store, from the variables and files that S3 tools share.

They are read here, and not by botocore, whose search ends at a cloud machine's metadata address.
"""

import configparser
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from mslab._base.files import encoding_of

HIDDEN = "[key hidden]"
_SHORTEST = 6  # hiding a key such as "test" would only garble the text around it
_KEYS = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")


@dataclass(frozen=True)
class Settings:
    endpoint: str | None
    region: str | None
    addressing: str
    ca_bundle: str | None
    source: str  # where the keys were found
    key: str = field(repr=False)
    secret: str = field(repr=False)
    token: str | None = field(repr=False)


def settings(scheme: str) -> Settings:
    """What `s3://` or `obs://` means at this moment. Raises if no keys are set."""
    name = _variable("AWS_PROFILE") or _variable("AWS_DEFAULT_PROFILE") or "default"
    config_file, credentials_file = _files()
    config = _read(config_file)
    profile = config.get(f"profile {name}") or config.get(name, {})
    stored = _read(credentials_file).get(name, {})
    places = {
        "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY": {k: _variable(k.upper()) for k in _KEYS},
        f"{credentials_file} [{name}]": stored,
        f"{config_file} [{name}]": profile,
    }
    source = next((at for at, found in places.items() if any(map(found.get, _KEYS[:2]))), "")
    if not source:
        raise PermissionError(
            f"No keys are set for {scheme}:// addresses. Set AWS_ACCESS_KEY_ID and "
            f"AWS_SECRET_ACCESS_KEY, or put them under [{name}] in {credentials_file}. "
            "A folder on this computer needs no keys."
        )
    key, secret, token = (places[source].get(each, "") for each in _KEYS)
    if not (key and secret):
        missing = _KEYS[bool(key)]
        raise PermissionError(f"Only one of the two keys is set in {source}. Set {missing} too.")
    if not (key + secret + token).isascii() or len((key + secret + token).split()) > 1:
        raise PermissionError(
            f"The keys in {source} hold a space or an odd character. Copy them again, and put "
            "nothing else on their lines."
        )

    services = config.get(f"services {profile.get('services')}", {})
    options = profile | stored | _nested(profile.get("s3", "")) | _nested(services.get("s3", ""))
    endpoint = _endpoint(scheme, options.get("endpoint_url", ""))
    host = urlsplit(endpoint or "").hostname or ""
    is_obs = host.startswith("obs.") and host.count(".") > 2  # obs.REGION.myhuaweicloud.com
    region = _variable("AWS_REGION") or _variable("AWS_DEFAULT_REGION") or options.get("region")
    return Settings(
        endpoint,
        region or (host.split(".")[1] if is_obs else None),
        options.get("addressing_style") or ("virtual" if is_obs else "auto"),
        _variable("AWS_CA_BUNDLE") or options.get("ca_bundle"),
        source,
        key,
        secret,
        token or None,
    )


def secrets() -> list[str]:
    """Every key that is set on this computer, in any profile, the longest first."""
    found = {_variable(each.upper()) for each in _KEYS}
    for path in _files():
        with suppress(OSError, ValueError):
            found |= {part.get(each, "") for part in _read(path).values() for each in _KEYS}
    return sorted((each for each in found if len(each) >= _SHORTEST), key=len, reverse=True)


def hide(text: str) -> str:
    for secret in secrets():
        text = text.replace(secret, HIDDEN)
    return text


def file_variables() -> dict[str, str]:
    """Variables with which a process in another folder finds the same files."""
    names = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE")
    return dict(zip(names, map(os.path.abspath, _files()), strict=True))


def _endpoint(scheme: str, stored: str) -> str | None:
    names = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "S3_ENDPOINT")  # ModelArts sets the last
    endpoint = next(filter(None, map(_variable, names)), stored)
    if not endpoint:
        if scheme == "s3":
            return None  # Amazon's own
        raise ValueError(
            "No endpoint is set for obs:// addresses. Set AWS_ENDPOINT_URL to the one that your "
            "bucket's page shows, such as https://obs.cn-north-4.myhuaweicloud.com"
        )
    if "@" in endpoint:
        raise ValueError("The endpoint must hold no keys. Set them in variables of their own.")
    if "://" not in endpoint:
        endpoint = ("http://" if _variable("S3_USE_HTTPS") == "0" else "https://") + endpoint
    return endpoint.rstrip("/")


def _variable(name: str) -> str:
    return _bare(os.environ.get(name, ""))


def _bare(value: str) -> str:
    return value.strip().strip("\"'")  # Windows's `set` and Jupyter's `%env` keep the quotes


def _files() -> tuple[Path, Path]:
    config = _variable("AWS_CONFIG_FILE") or "~/.aws/config"
    credentials = _variable("AWS_SHARED_CREDENTIALS_FILE") or "~/.aws/credentials"
    return Path(os.path.expanduser(config)), Path(os.path.expanduser(credentials))


def _read(path: Path) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
    try:
        raw = path.read_bytes()
        parser.read_file(raw.decode(encoding_of(raw) or "ascii", "replace").splitlines())
    except FileNotFoundError:
        return {}
    except configparser.Error:  # its message quotes the line, which may be a key
        raise ValueError(
            f"{path} cannot be read. It needs a line such as [default], and below that only "
            "lines of the form name = value."
        ) from None
    return {
        name.strip(): {k: _bare(v) for k, v in parser.items(name)} for name in parser.sections()
    }


def _nested(text: str) -> dict[str, str]:
    """The indented `name = value` lines below `s3 =`."""
    pairs = (line.partition("=") for line in text.splitlines())
    return {name.strip(): _bare(value) for name, _, value in pairs if value}
