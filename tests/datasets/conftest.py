from dataset_server import server  # noqa: F401
