"""Compiles the Python package's extension together with the library's caches."""

import os
import re
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# setuptools wants relative paths, and pip starts it either here or in python/.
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


setup(
    version=version(),
    packages=["kapasite"],
    package_dir={"kapasite": os.path.relpath(ROOT / "python/kapasite")},
    package_data={"kapasite": ["py.typed", "*.pyi", "LICENSE*"]},
    include_package_data=False,
    cmdclass={"build_ext": BuildExtension},
    ext_modules=[
        Extension(
            "kapasite._native",
            sources=files("*.c"),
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
