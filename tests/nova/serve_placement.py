"""Run by Placement's own interpreter: its WSGI application on a loopback port."""

import sys
from wsgiref.simple_server import WSGIServer, make_server

port = int(sys.argv.pop())

from placement.wsgi import init_application  # noqa: E402 - It parses the command line.

WSGIServer.request_queue_size = 128
make_server("127.0.0.1", port, init_application()).serve_forever()
