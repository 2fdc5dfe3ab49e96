import json

from shop.orders import order


def app(environ, start_response):
    try:
        status, body = "200 OK", order(int(environ["PATH_INFO"].removeprefix("/orders/")))
    except (KeyError, ValueError):
        status, body = "404 Not Found", {"error": "no such order"}
    start_response(status, [("Content-Type", "application/json")])
    return [json.dumps(body).encode()]
