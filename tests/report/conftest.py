from tests.cli.conftest import blobs, covey, places, tiny_batches  # noqa: F401
