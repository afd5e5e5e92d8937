"""Reads objects from an API server. Tests ask often, and kubectl takes 0.1 s of CPU to start."""

import base64
import contextlib
import http.client
import json
import ssl

from support import TIMEOUT

DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


def without_bookkeeping(item):
    """As kubectl shows it. The server notes there even the fields that it has discarded."""
    item.pop("managedFields", None)
    return item


class Reader:
    def __init__(self, kubeconfig):
        cluster = kubeconfig["clusters"][0]["cluster"]
        self.address = cluster["server"].removeprefix("https://")
        self.token = kubeconfig["users"][0]["user"]["token"]
        self.tls = ssl.create_default_context(
            cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        self.paths = {}

    def get(self, kind, name, namespace):
        """Raises OSError if it is not there, or the server does not answer."""
        if kind not in self.paths:
            self._discover()
        if kind not in self.paths:
            raise OSError(f"the server has no {kind}")
        return self._fetch(f"{self.paths[kind].format(namespace)}/{name}".removesuffix("/"))

    def _discover(self):
        for root in ["/api", "/apis"]:
            for group in self._fetch(root, DISCOVERY)["items"]:
                version = group["versions"][0]
                start = "/".join(filter(None, [root, group["metadata"].get("name"),
                                               version["version"]]))
                for item in version.get("resources", []):
                    place = "/namespaces/{}" if item["scope"] == "Namespaced" else ""
                    for word in [item["resource"], item["singularResource"],
                                 *item.get("shortNames", [])]:
                        self.paths.setdefault(word, f"{start}{place}/{item['resource']}")

    def _fetch(self, path, accept="application/json"):
        with contextlib.closing(http.client.HTTPSConnection(
                self.address, timeout=TIMEOUT, context=self.tls)) as connection:
            connection.request("GET", path,
                               headers={"Authorization": f"Bearer {self.token}", "Accept": accept})
            try:
                reply = connection.getresponse()
                body = reply.read().decode()
            except http.client.HTTPException as problem:  # The server stopped as it answered.
                raise OSError(f"{path}: {problem!r}") from problem
        if reply.status != 200:
            raise OSError(f"{path}: {reply.status} {body}")
        return json.loads(body, object_hook=without_bookkeeping)
