"""serve_wsgi.py MODULE PORT: serves nova-api or Placement, which have no command of their own."""

import importlib
import sys
import time
from pathlib import Path
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 256


def hold_up_poll():
    """Counts Moorage's polls in the size of `polls`. While `stall-poll-N` exists, poll N waits."""
    with Path("polls").open("a") as polls:
        polls.write(".")
        stall = Path(f"stall-poll-{polls.tell()}")
    while stall.exists():
        time.sleep(0.05)


def serve(environ, start_response):
    is_moorage = environ.get("HTTP_USER_AGENT", "").startswith("moorage")
    if is_moorage and environ["PATH_INFO"] == "/resource_providers":
        hold_up_poll()
    return application(environ, start_response)


port, module = int(sys.argv.pop()), sys.argv.pop()  # The application parses what is left.
application = importlib.import_module(module).application
make_server("127.0.0.1", port, serve, Server).serve_forever()
