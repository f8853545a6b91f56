"""A private Kubernetes API server on a private etcd. It has no nodes, so pods never run."""

import json
import secrets
import ssl
from pathlib import Path

import httpx
import trustme

from tests.servers.certificates import issue_certificates
from tests.servers.ports import LOOPBACK, answers_ok, free_port
from tests.servers.process import Process
from tests.servers.programs import Program
from tests.servers.server import Server

ETCD = Program("etcd", conda="etcd", debian="etcd-server")
API_SERVER = Program("kube-apiserver", conda="kubernetes-server")


class Etcd(Server):
    def __init__(self) -> None:
        self._program = ETCD.find()
        super().__init__()
        self.url, self._peer_url = (f"http://{LOOPBACK}:{free_port()}" for _ in range(2))

    def _spawn(self) -> Process:
        command = [
            self._program,
            f"--data-dir={self.folder / 'data'}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={self._peer_url}",
            f"--initial-advertise-peer-urls={self._peer_url}",
            f"--initial-cluster=default={self._peer_url}",
        ]
        return Process(command, self.folder / "server.log", env={})

    def _is_ready(self) -> bool:
        return answers_ok(f"{self.url}/health")


class KubeApiServer(Server):
    """`kill` and `start` restart the API server alone. `admin` is a client that may do anything."""

    def __init__(self) -> None:
        self._program = API_SERVER.find()
        self._etcd = Etcd()
        super().__init__()
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.admin_token = secrets.token_hex(16)
        self._certificates = issue_certificates(self.folder)
        self.ca_file = self._certificates.ca
        (self.folder / "tokens.csv").write_text(f'{self.admin_token},admin,1,"system:masters"\n')
        trustme.CA().private_key_pem.write_to_path(self.folder / "accounts.key")
        self.admin = self.client(self.admin_token)

    def client(self, token: str) -> httpx.Client:
        return httpx.Client(
            base_url=self.url,
            headers={"authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=self.ca_file),
            timeout=60,
            trust_env=False,
        )

    def kubeconfig(self, token: str, namespace: str = "default") -> Path:
        path = self.folder / f"kubeconfig-{secrets.token_hex(4)}"
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        context = {"cluster": "test", "user": "test", "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
        }
        path.write_text(json.dumps(config))
        return path

    def close(self) -> None:
        self.admin.close()
        super().close()
        self._etcd.close()

    def _spawn(self) -> Process:
        self._etcd.start()
        key = self.folder / "accounts.key"
        command = [
            self._program,
            f"--etcd-servers={self._etcd.url}",
            f"--secure-port={self.port}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--tls-cert-file={self._certificates.certificate}",
            f"--tls-private-key-file={self._certificates.key}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--service-account-issuer={self.url}",
            "--authorization-mode=RBAC",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--disable-admission-plugins=ServiceAccount",
        ]
        return Process(command, self.folder / "server.log", env={})

    def _is_ready(self) -> bool:
        try:
            return self.admin.get("/readyz").is_success
        except httpx.TransportError:
            return False
