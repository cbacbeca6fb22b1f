"""A cluster with TLS: credentials, refusals, and files that change under a client."""

import pickle
import shutil
import subprocess

import pytest

import dfnode
from harness import PATIENCE, Cluster, eventually

INT = [dfnode.Spec("int64")]


class Secured:
    def __init__(self, binary, directory):
        self._binary, self.pki = binary, directory / "pki"
        self.endpoints = ""
        self.certs("init")

    def certs(self, *arguments):
        subprocess.run(
            [self._binary, "certs", *arguments, "--pki", self.pki], check=True, capture_output=True
        )

    def issue(self, name, *arguments):
        self.certs("issue", name, *arguments)
        return self.pki / name

    def client(self, **files):
        return dfnode.Client(self.endpoints, credentials=dfnode.Credentials(**files))


@pytest.fixture(scope="module")
def secured(binary, tmp_path_factory):
    directory = tmp_path_factory.mktemp("secured")
    secured = Secured(binary, directory)
    with Cluster(binary, directory, 1, "--tls-dir", secured.pki / "node") as cluster:
        secured.endpoints = cluster.endpoints
        yield secured


@pytest.mark.parametrize("kind", [[], ["--token"]], ids=["certificate", "token"])
def test_a_team_keeps_to_its_names(secured, name, kind):
    files = secured.issue(name, "--write", f"{name}/", *kind)
    with secured.client(dir=secured.pki / "admin") as admin, secured.client(dir=files) as team:
        admin.create_barrier(f"other-{name}", INT)
        with pytest.raises(dfnode.PermissionDeniedError, match="may not write"):
            team.barrier(f"other-{name}").close()
        barrier = team.create_barrier(f"{name}/b", INT)
        pickle.loads(pickle.dumps(barrier)).insert(0, ["k"], [7])
        assert barrier.take(1).keys == ["k"]
        assert [info.name for info in team.barriers()] == [f"{name}/b"]


def test_refusals_come_at_once_and_name_their_cause(secured, shared, binary, tmp_path):
    ours, foreign = secured.pki / "admin", Secured(binary, tmp_path).pki / "admin"
    for client, cause in [
        (secured.client(), "requires TLS"),
        (secured.client(cacert=ours / "ca.crt"), "requires a certificate"),
        (secured.client(dir=foreign, cacert=ours / "ca.crt"), "not from a CA that the node trusts"),
        (secured.client(dir=foreign), "not from a trusted CA"),
        (dfnode.Client(shared.endpoints, credentials=dfnode.Credentials(dir=ours)), "does not use TLS"),
    ]:
        with client:
            for _ in range(2):
                with pytest.raises(dfnode.UnauthenticatedError, match=cause):
                    client.create_barrier("refused", INT, timeout=PATIENCE)


def test_a_wait_ends_with_its_credential_and_a_renewal_mends_the_client(secured, name, pool):
    files = secured.issue(name, "--write", "", "--token")
    spare = secured.issue(f"{name}-2", "--write", "", "--token")
    with secured.client(dir=files) as client:
        barrier = client.create_barrier(name, INT)
        take = pool.submit(barrier.take, 1)
        eventually(lambda: barrier.info().waiting_takes)
        secured.certs("revoke", name)
        with pytest.raises(dfnode.OutcomeUnknownError, match="is revoked"):
            take.result(PATIENCE)

        (files / "token").write_text((spare / "token").read_text() + "\r\n", encoding="utf-16")
        eventually(lambda: pool.submit(barrier.info).exception() is None)


def test_half_of_a_new_pair_is_passed_over(secured, name, tmp_path):
    files = shutil.copytree(secured.issue(name, "--read", ""), tmp_path / "copy")
    with secured.client(dir=files) as client:  # has not connected yet
        secured.certs("renew", name)
        shutil.copy(secured.pki / name / "tls.crt", files)
        assert client.barriers(name, timeout=PATIENCE) == []
    with pytest.raises(dfnode.InvalidArgumentError, match="does not hold the key of"):
        secured.client(dir=files)


def test_bad_files_are_named(secured, tmp_path):
    admin = secured.pki / "admin"
    for files, cause in [
        ({"dir": tmp_path}, "holds no ca.crt"),
        ({"token_file": admin / "tls.key"}, "CA certificate too"),
        ({"dir": admin, "token_file": admin / "tls.key"}, "does not hold a token"),
        ({"dir": admin, "cert": admin / "tls.crt"}, "go together"),
        ({"cacert": admin / "gossip.key"}, "does not hold whole certificates"),
        ({"cacert": tmp_path / "none"}, "cannot read"),
    ]:
        with pytest.raises(dfnode.InvalidArgumentError, match=cause):
            secured.client(**files)


def test_torchrun_takes_credentials_from_the_environment(secured, name, script):
    source = """
        import sys
        from torch.distributed.elastic import rendezvous
        import dfnode.torch
        from dfnode._torchrun import Handler

        handler = Handler(rendezvous.RendezvousParameters("dfnode", *sys.argv[1:], 1, 1, "127.0.0.1"))
        print(handler.next_rendezvous().world_size, dfnode.torch.Store.from_env().add("n", 2))
        handler.shutdown()
    """
    files = secured.issue(name, "--write", name)
    assert script(source, secured.endpoints, name, DFNODE_TLS_DIR=str(files)).finish()[0] == ["1 2"]
