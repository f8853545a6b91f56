"""serve_wsgi.py MODULE PORT: serves nova-api or Placement, which have no command of their own."""

import importlib
import sys
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 256


port, module = int(sys.argv.pop()), sys.argv.pop()  # The application parses what is left.
make_server("127.0.0.1", port, importlib.import_module(module).application, Server).serve_forever()
