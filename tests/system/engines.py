"""Builds and runs the real Dockerfile: with Docker if an engine answers, or else with buildah.

BUILD_OPTIONS in the environment is passed on to buildah, as for a proxy or a package mirror.
Docker gets its `--build-arg NAME=VALUE` pairs.
"""

import itertools
import json
import os
import shlex

import docker

from tests.system.shell import ROOT, run

OPTIONS = shlex.split(os.environ.get("BUILD_OPTIONS", ""))
ARGUMENTS = dict(
    x.split("=", 1) for flag, x in itertools.pairwise(OPTIONS) if flag == "--build-arg"
)


def docker_answers():
    try:
        return docker.from_env().ping()
    except docker.errors.DockerException:
        return False


class Docker:
    def __init__(self, _):
        self.client = docker.from_env(timeout=600)  # removing gigabytes can take minutes
        self.image, _ = self.client.images.build(path=str(ROOT), buildargs=ARGUMENTS, rm=True)

    def run(self, *arguments, status=0, out=None, user=None, workdir=None, entrypoint=None):
        container = self.client.containers.run(
            self.image,
            [*arguments],
            detach=True,
            network_mode="none",
            volumes=[f"{out}:/out"] if out else [],
            user=user,
            working_dir=workdir,
            entrypoint=entrypoint,
        )
        try:
            ended, said = container.wait()["StatusCode"], container.logs().decode()
        finally:
            container.remove(force=True)
        assert ended == status, said
        return said

    def remove(self):
        self.image.remove(force=True)


class Buildah:
    """It needs root and debootstrap. A minimal Debian stands in for the CUDA base."""

    def __init__(self, folder):
        os.environ["BUILDAH_ISOLATION"] = "chroot"
        self.command = "buildah", "--root", folder / "storage", "--runroot", folder / "run"
        run(
            "debootstrap",
            "--variant=minbase",
            "--include=ca-certificates",
            "bookworm",
            folder / "base",
        )
        empty = self.buildah("from", "scratch")
        self.buildah("add", empty, folder / "base", "/")
        self.buildah("config", "--env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", empty)
        self.buildah("commit", "--rm", empty, "localhost/stand-in")

        base = "--pull-never", "--build-arg", "BASE=localhost/stand-in"
        self.buildah("build", *base, "--network=host", *OPTIONS, "--tag", "repro", ROOT)
        config = json.loads(self.buildah("inspect", "--type=image", "repro"))["OCIv1"]["config"]
        self.entrypoint = config["Entrypoint"]

    def buildah(self, *arguments):
        return run(*self.command, *arguments).strip()

    def run(self, *arguments, status=0, out=None, user=None, workdir=None, entrypoint=None):
        container = self.buildah("from", "--pull-never", "repro")
        inside = *([entrypoint] if entrypoint else self.entrypoint), *arguments
        given = {"volume": out and f"{out}:/out", "user": user, "workingdir": workdir}
        options = [f"--{name}={value}" for name, value in given.items() if value]
        try:
            command = "unshare", "--net", *self.command, "run", *options, container, "--", *inside
            return run(*command, status=status)
        finally:
            self.buildah("rm", container)

    def remove(self):
        self.buildah("rmi", "--all", "--force")
