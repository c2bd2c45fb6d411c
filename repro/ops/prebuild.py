"""Builds the kernels for every supported GPU, into the package: `python -m repro.ops.prebuild`.

It needs no GPU, and fails unless the CUDA kernels were built and load.
"""

import shutil

from repro.ops import build, native


def main() -> None:
    library, home = build.build(build.units(build.ALL_ARCHITECTURES)), build.prebuilt()
    home.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(library, home)
    native.load(home)
    print(f"Built {home} for sm_{', sm_'.join(build.ALL_ARCHITECTURES)}, with PTX")


if __name__ == "__main__":
    main()
