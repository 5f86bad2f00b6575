"""An S3-compatible service as an fsspec file system, and its errors in plain words."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mslab.cloud import keys
from mslab.cloud.extra import require

PART = 8 * 2**20  # a file of two such parts or more is uploaded in parts


def filesystem(settings: keys.Settings) -> Any:
    return _filesystem(settings, os.getpid())  # a forked process cannot use its parent's


@functools.cache
def _filesystem(settings: keys.Settings, pid: int) -> Any:
    s3fs = require("s3fs")
    from aiobotocore.session import AioSession
    from botocore.config import Config

    # botocore is told everything, so that it searches nowhere. Its "auto" defaults would ask
    # the metadata address for a region.
    fixed = {
        "profile": None,
        "config_file": os.devnull,
        "credentials_file": os.devnull,
        "defaults_mode": "legacy",
    }
    session = AioSession({name: (None, None, value, None) for name, value in fixed.items()})
    session.set_credentials(settings.key, settings.secret, settings.token)
    session.register("creating-client-class.s3", _list_in_version_1)
    config = {
        "region_name": settings.region or "us-east-1",
        "s3": {"addressing_style": settings.addressing},
        "retries": {"mode": "standard", "total_max_attempts": 2},
        "max_pool_connections": 32,
        # OBS and others refuse the checksums that newer clients add to every request.
        "request_checksum_calculation": "when_required",
        "response_checksum_validation": "when_required",
    }
    system = s3fs.S3FileSystem(
        session=session,
        endpoint_url=settings.endpoint,
        client_kwargs={"verify": settings.ca_bundle},
        config_kwargs={k: v for k, v in config.items() if k in Config.OPTION_DEFAULTS},
        max_concurrency=2,
        use_listings_cache=False,  # a job changes the files while we look
        skip_instance_cache=True,
    )
    system.retries = 2
    return system


def _list_in_version_1(class_attributes: dict[str, Any], **_: Any) -> None:
    """s3fs lists with ListObjectsV2, but Huawei's parallel file systems know only ListObjects."""

    async def list_objects_v2(client: Any, ContinuationToken: str = "", **request: Any) -> Any:
        after = {"Marker": ContinuationToken} if ContinuationToken else {}
        page = await client.list_objects(**request, **after)
        if page.get("IsTruncated"):  # only a listing of one folder must say where it stopped
            page["NextContinuationToken"] = page.get("NextMarker") or page["Contents"][-1]["Key"]
        return page

    class_attributes["list_objects_v2"] = list_objects_v2


@contextmanager
def explained(url: str, bucket: str, settings: keys.Settings) -> Iterator[None]:
    """Turn what the libraries raise into an OSError that names the way out, and no key."""
    try:
        yield
    except Exception as error:
        plain = _explain(error, url, bucket, settings)
        if plain is None:
            raise
        message = keys.hide(str(plain))
        if not settings.endpoint and isinstance(plain, OSError):
            message += " No AWS_ENDPOINT_URL is set, so s3:// means Amazon S3."
        raise type(plain)(message) from None


def _explain(error: Exception, url: str, bucket: str, settings: keys.Settings) -> Exception | None:
    cause = error.__cause__ or error
    response = getattr(cause, "response", None)
    service = settings.endpoint or "Amazon S3"
    if isinstance(response, dict) and "Error" in response:
        code = response["Error"].get("Code", "")
        if code == "NoSuchBucket":
            return FileNotFoundError(
                f"There is no bucket {bucket!r} at {service}. Check its name, or create it with "
                f"`mslab storage mkdir {url.partition('://')[0]}://{bucket}`."
            )
        if code in ("NoSuchKey", "404"):
            return FileNotFoundError(f"There is nothing at {url}.")
        if isinstance(error, PermissionError):
            return PermissionError(
                f"{service} refused the keys from {settings.source} for {url} ({code}). Check "
                "both keys, that they may use this bucket, and this computer's clock."
            )
        return OSError(f"{service} refused {url} ({code}: {response['Error'].get('Message')}).")
    library = type(cause).__module__.partition(".")[0]
    if type(cause).__name__ == "ParamValidationError" or "Failed to list path" in str(error):
        return ValueError(f"{bucket!r} is no bucket's name: use a-z, 0-9, '-' and '.'.")
    if library in ("botocore", "aiobotocore", "aiohttp") or isinstance(cause, TimeoutError):
        return ConnectionError(
            f"No usable answer came from {service} for {url} ({type(cause).__name__}). Check "
            "the endpoint, its http:// or https://, and the network. Then try again."
        )
    return None
