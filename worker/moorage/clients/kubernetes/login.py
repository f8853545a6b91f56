"""Finding the cluster that the settings name, and the credentials for it."""

import asyncio
import importlib
import os
from typing import Any, NamedTuple

from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.settings.kubernetes import ClusterSettings


class Login(NamedTuple):
    client: Any  # kubernetes_asyncio's ApiClient.
    namespace: str


def check_cluster(cluster: ClusterSettings) -> None:
    """Raise for the mistakes in the settings that can be found without a server."""
    if not cluster.named:
        raise InvalidInputError("name the cluster with --kubeconfig FILE or --in-cluster")
    if cluster.kubeconfig is None:
        if not os.environ.get("KUBERNETES_SERVICE_HOST"):
            raise InvalidInputError(
                "setting in_cluster: this is no pod, as KUBERNETES_SERVICE_HOST is not set"
            )
        if not (token := cluster.service_account_folder / "token").is_file():
            raise InvalidInputError(f"setting in_cluster: the pod has no token at {token}")
    elif cluster.in_cluster:
        raise InvalidInputError("set either kubeconfig or in_cluster, not both")
    elif not cluster.kubeconfig.is_file():
        raise InvalidInputError(f"setting kubeconfig: {cluster.kubeconfig} is no file")


async def log_in(cluster: ClusterSettings) -> Login:
    """Reads the credentials afresh, so that a new connection picks up rotated ones."""
    # The import takes a second. On the event loop it would delay the lease and the heartbeat.
    library = await asyncio.to_thread(importlib.import_module, "kubernetes_asyncio")
    configuration = library.client.Configuration()
    load = _load_kubeconfig if cluster.kubeconfig else _load_service_account
    where = cluster.kubeconfig or cluster.service_account_folder
    try:
        namespace = await load(library.config, cluster, configuration)
        if not configuration.host.startswith("https://"):
            # For a context without a cluster, the library would use http://localhost.
            raise InvalidInputError(f"{where}: the context names no https:// server")  # noqa: TRY301
        client = library.client.ApiClient(configuration)
    except InvalidInputError:
        raise
    except OSError as error:
        raise UnavailableError(f"{where}: cannot read the credentials: {error}") from None
    except library.config.ConfigException as error:
        raise InvalidInputError(f"{where}: {error}") from None
    except Exception as error:  # noqa: BLE001 - Its text may quote the file, secrets and all.
        raise InvalidInputError(f"{where}: is malformed ({type(error).__name__})") from None
    client.user_agent = "moorage"
    return Login(client, cluster.kube_namespace or namespace or "default")


async def _load_kubeconfig(config: Any, cluster: ClusterSettings, configuration: Any) -> str:
    loader = await config.load_kube_config(
        str(cluster.kubeconfig), cluster.kube_context, configuration, persist_config=False
    )
    return str(loader.current_context["context"].get("namespace") or "")


async def _load_service_account(config: Any, cluster: ClusterSettings, configuration: Any) -> str:
    folder = cluster.service_account_folder
    config.load_incluster_config(
        configuration, token_filename=str(folder / "token"), cert_filename=str(folder / "ca.crt")
    )
    return (folder / "namespace").read_text().strip()
