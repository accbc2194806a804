"""Compiles the Python package's extension together with the library's caches."""

import os
import re
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.install import install

# pip starts this either here or in python/. setuptools wants most paths relative to that folder.
ROOT = Path(os.path.relpath(Path(__file__).resolve().parent))
FOLDERS = ["python/extension", "include", "lib/core", "lib/ttl", "lib/cache", "lib/snapshot"]


def files(pattern: str) -> list[str]:
    return sorted(str(path) for folder in FOLDERS for path in (ROOT / folder).rglob(pattern))


def version() -> str:
    header = (ROOT / "include/kapasite/version.h").read_text(encoding="utf-8")
    return ".".join(re.findall(r"#define KAPASITE_VERSION_[A-Z]+ (\d+)", header))


class BuildExtension(build_ext):
    def get_source_files(self) -> list[str]:
        """A source distribution needs the headers too."""
        return files("*.[ch]")


class Install(install):
    # Debian's setuptools asks for these, and only Debian's own Python provides them.
    install_layout = None
    prefix_option = None


setup(
    version=version(),
    packages=["kapasite"],
    package_dir={"kapasite": os.path.relpath(ROOT / "python/kapasite")},
    package_data={"kapasite": ["py.typed", "*.pyi", "LICENSE*"]},
    include_package_data=False,
    cmdclass={"build_ext": BuildExtension, "install": Install},
    ext_modules=[
        Extension(
            "kapasite._native",
            sources=[os.path.abspath(source) for source in files("*.c")],
            depends=files("*.h"),
            include_dirs=[str(ROOT / "include"), str(ROOT / "lib")],
            libraries=["m"],
            extra_compile_args=[
                "-std=c11",
                "-g0",
                "-fvisibility=hidden",
                # As in lib/CMakeLists.txt, which says why.
                "-ffp-contract=off",
                "-fno-tree-slp-vectorize",
                "-fno-plt",
            ],
        )
    ],
)
