"""moto's S3 server on loopback. Importing `store` gives a test module the fixture."""

import os

import pytest
import s3fs
from moto.server import ThreadedMotoServer

SECRET = "moto-secret-4f1c"


@pytest.fixture(scope="module")
def store():
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    variables = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "moto",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in variables.items():
            patch.setenv(name, value)
        filesystem = s3fs.S3FileSystem(
            skip_instance_cache=True, use_listings_cache=False
        )
        s3fs.S3FileSystem.clear_instance_cache()  # One may know an earlier server.
        filesystem.mkdir("stars")
        yield filesystem
        filesystem.rm("stars", recursive=True)  # moto keeps it for the next server.
    server.stop()
