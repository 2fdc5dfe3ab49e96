import json

from shop.app import app


def get(path):
    """The status and the body."""
    statuses = []
    body = b"".join(app({"PATH_INFO": path}, lambda status, _: statuses.append(status)))
    return int(statuses[0].split()[0]), json.loads(body)
