"""Fetching a published file into the cache."""

import http.client
import shutil
import urllib.request
import zipfile
from pathlib import Path

from tqdm import tqdm

from svrnn_jax.errors import UserError
from svrnn_jax.storage import replacing

TIMEOUT_SECONDS = 30


def download(url: str, path: Path, remedy: str) -> None:
    """Save `url` as `path`, but only if all of it arrives."""
    try:
        with replacing(path) as partial:
            with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, partial.open("wb") as file:
                size = int(response.headers.get("Content-Length", 0)) or None
                with tqdm.wrapattr(file, "write", total=size, desc=path.name, leave=False, disable=None) as counted:
                    shutil.copyfileobj(response, counted)
            if size and partial.stat().st_size != size:
                raise ValueError("it was cut short")
            if response.headers.get_content_type() == "text/html":
                raise ValueError("a web page came in its place")
            if path.suffix == ".zip":
                zipfile.ZipFile(partial).close()
            elif not size and not getattr(response, "chunked", False):
                raise ValueError("the server does not say where it ends")
    except (OSError, ValueError, http.client.HTTPException, zipfile.BadZipFile) as error:
        raise UserError(f"Could not download {url} ({getattr(error, 'reason', error)}). {remedy}") from error
