"""Helm against a real API server on loopback. It has no nodes, so no pod runs."""

import json
import os

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from redraftd.broker import free_port
from tests.deploy.tools import CHART, EVERYTHING, attempt, running
from tests.support.waiting import FULL, until

pytestmark = pytest.mark.skipif(not FULL, reason="needs FULL_TESTS=1")
ADDED_KINDS = {
    "monitoring.coreos.com/v1": ["ServiceMonitor", "PrometheusRule"],
    "keda.sh/v1alpha1": ["ScaledObject", "TriggerAuthentication"],
}


@pytest.fixture
def command(tmp_path):
    """Runs helm or kubectl in a namespace that enforces the restricted profile. A warning fails the test."""
    store, peer, port = free_port(), free_port(), free_port()
    key = ec.generate_private_key(ec.SECP256R1())
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    (tmp_path / "key.pem").write_bytes(key.private_bytes(*form, serialization.NoEncryption()))
    (tmp_path / "tokens.csv").write_text("test,test,test,system:masters\n")
    server = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": f"{tmp_path}/certs/apiserver.crt",
    }
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": "test"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "risk"}}],
        "current-context": "test",
    }
    (tmp_path / "kubeconfig").touch(0o600)
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    variables = os.environ | {"KUBECONFIG": f"{tmp_path}/kubeconfig", "HOME": str(tmp_path)}

    def command(*arguments, input=None, check=True):
        done = attempt(*arguments, input=input and json.dumps(input), env=variables)
        assert not check or (done.returncode, done.stderr) == (0, ""), done.stderr
        return done

    etcd = f"""--listen-client-urls=http://127.0.0.1:{store} --advertise-client-urls=http://127.0.0.1:{store}
        --listen-peer-urls=http://127.0.0.1:{peer}"""
    api = f"""--etcd-servers=http://127.0.0.1:{store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --secure-port={port} --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens.csv
        --service-account-key-file=key.pem --service-account-signing-key-file=key.pem
        --service-account-issuer=test --service-cluster-ip-range=10.96.0.0/24 --authorization-mode=RBAC"""
    with (
        running(tmp_path / "etcd.log", "etcd", *etcd.split(), cwd=tmp_path),
        running(tmp_path / "api.log", "kube-apiserver", *api.split(), cwd=tmp_path),
    ):
        until(lambda: command("kubectl", "get", "--raw=/readyz", check=False).stdout == "ok")
        command("kubectl", "create", "namespace", "risk")
        modes = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        command("kubectl", "label", "namespace", "risk", *modes)
        if folder := os.environ.get("REDRAFT_CRDS"):  # the operators' own, which check every field
            command("kubectl", "create", "-f", folder)
        else:
            for version, kinds in ADDED_KINDS.items():
                for kind in kinds:
                    command("kubectl", "create", "-f", "-", input=definition(*version.split("/"), kind))
        command("kubectl", "wait", "--for=condition=Established", "crd", "--all")
        yield command


def definition(group, version, kind):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def test_install_upgrade_and_roll_back(command):
    def helm(verb, name, values):
        command("helm", verb, name, CHART, "-f", "-", input=values)

    def get(kind):
        return json.loads(command("kubectl", "get", kind, "fraud-redraft", "-o", "json").stdout)

    def create_pod(spec, check=True):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "worker"}, "spec": spec}
        return command("kubectl", "create", "--dry-run=server", "-f", "-", input=pod, check=check)

    helm("install", "fraud", {"config": {"model": {"rule": "amount > 500"}}})
    helm("install", "1.other", EVERYTHING)
    first, token = get("deployment")["spec"]["template"], get("secret")["data"]
    create_pod(first["spec"])
    assert "violates PodSecurity" in create_pod(first["spec"] | {"securityContext": {}}, check=False).stderr

    helm("upgrade", "fraud", {"config": {"model": {"rule": "amount > 900"}}})
    assert get("deployment")["spec"]["template"] != first
    assert "amount > 900" in get("configmap")["data"]["redraft.yaml"]
    helm("upgrade", "fraud", EVERYTHING | {"strategy": {"type": "Recreate"}})
    assert get("secret")["data"] == token

    command("helm", "rollback", "fraud", 1)
    assert get("deployment")["spec"]["template"] == first
    assert "amount > 500" in get("configmap")["data"]["redraft.yaml"]
    command("helm", "uninstall", "fraud", "1.other")
    assert command("kubectl", "get", "deployments,services,scaledobjects", "-o", "name").stdout == ""
