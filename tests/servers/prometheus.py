"""A private Prometheus, and an exporter for it to scrape."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.servers.ports import LOOPBACK, answers_ok, free_port
from tests.servers.process import Process
from tests.servers.programs import Program
from tests.servers.server import Server

PROMETHEUS = Program("prometheus", debian="prometheus", unpacked=True)


class _Metrics(BaseHTTPRequestHandler):
    def do_GET(self):
        series = dict(self.server.series)
        lines = (
            f"{name} {value() if callable(value) else value}\n" for name, value in series.items()
        )
        self.send_response(200)
        self.send_header("content-type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write("".join(lines).encode())

    def log_message(self, *_):
        pass


class Prometheus(Server):
    """`series` is what the exporter shows: a value, or a function that gives one, by series."""

    def __init__(self) -> None:
        self._program = PROMETHEUS.find()
        super().__init__()
        self._exporter = ThreadingHTTPServer((LOOPBACK, 0), _Metrics)
        self.series = self._exporter.series = {}
        threading.Thread(target=self._exporter.serve_forever, args=(0.05,), daemon=True).start()
        self._address = f"{LOOPBACK}:{free_port()}"
        self.url = f"http://{self._address}"

    def close(self) -> None:
        super().close()
        self._exporter.shutdown()
        self._exporter.server_close()

    def _spawn(self) -> Process:
        targets = [{"targets": [f"{LOOPBACK}:{self._exporter.server_port}"]}]
        job = {"job_name": "test", "scrape_interval": "500ms", "static_configs": targets}
        (self.folder / "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
        command = [
            self._program,
            f"--config.file={self.folder / 'config.yml'}",
            f"--storage.tsdb.path={self.folder / 'data'}",
            f"--web.listen-address={self._address}",
        ]
        return Process(command, self.folder / "server.log", env={})

    def _is_ready(self) -> bool:
        return answers_ok(f"{self.url}/-/ready")
