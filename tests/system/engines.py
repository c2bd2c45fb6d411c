"""Builds and runs the real Dockerfile: with Docker if an engine answers, or else with buildah.

BUILD_OPTIONS in the environment is passed on to the build, as for a proxy or a package mirror.
"""

import json
import os
import shlex
import shutil
import subprocess
import uuid

from tests.system.shell import ROOT, run

OPTIONS = shlex.split(os.environ.get("BUILD_OPTIONS", ""))


def docker_answers():
    return (
        shutil.which("docker")
        and not subprocess.run(["docker", "info"], capture_output=True).returncode
    )


class Docker:
    def __init__(self, _):
        self.image = f"repro-test-{uuid.uuid4().hex}"
        run("docker", "build", *OPTIONS, "--tag", self.image, ROOT)

    def run(self, *arguments, options=(), entrypoint=None, status=0):
        options = [*options, *(["--entrypoint", entrypoint] if entrypoint else [])]
        command = "docker", "run", "--rm", "--network=none", *options, self.image, *arguments
        return run(*command, status=status)

    def remove(self):
        run("docker", "rmi", self.image)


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

    def run(self, *arguments, options=(), entrypoint=None, status=0):
        container = self.buildah("from", "--pull-never", "repro")
        inside = *([entrypoint] if entrypoint else self.entrypoint), *arguments
        options = [option.replace("--workdir", "--workingdir") for option in options]
        try:
            command = "unshare", "--net", *self.command, "run", *options, container, "--", *inside
            return run(*command, status=status)
        finally:
            self.buildah("rm", container)

    def remove(self):
        self.buildah("rmi", "--all", "--force")
