"""What `cmake --install` leaves can be found by CMake and by pkg-config, wherever it is moved."""

import os
import platform
import re
import subprocess
from pathlib import Path

import pytest

BUILD = Path(__file__).parent.parent / "build"
PROGRAM = """
#include <adjoin.h>
#include <stdio.h>

int main(void) {
  adjoin_session* session = NULL;
  if (adjoin_session_create(NULL, &session, NULL) != ADJOIN_OK) return 1;
  adjoin_session_release(session);
  return puts(adjoin_version()) < 0;
}
"""
PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(client C)
find_package(adjoin 0.1 REQUIRED)
add_executable(client client.c)
target_link_libraries(client adjoin::adjoin)
"""


def output(*command, **environment):
    return subprocess.check_output(command, text=True, env=os.environ | environment).strip()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    output("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_cmake_finds_the_package(prefix, tmp_path):
    (tmp_path / "client.c").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    output("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", tmp_path / "build")
    assert output(tmp_path / "build/client") in output(prefix / "bin/adjoin", "--version").split()


def test_pkg_config_finds_the_package(prefix, tmp_path):
    (tmp_path / "client.c").write_text(PROGRAM)
    folder = next(prefix.rglob("adjoin.pc")).parent
    flags = output("pkg-config", "--cflags", "--libs", "adjoin", PKG_CONFIG_PATH=str(folder))
    output("cc", tmp_path / "client.c", "-o", tmp_path / "client", *flags.split())
    version = output("pkg-config", "--modversion", "adjoin", PKG_CONFIG_PATH=str(folder))
    assert output(tmp_path / "client", LD_LIBRARY_PATH=str(folder.parent)) == version


@pytest.mark.skipif(platform.libc_ver() != ("glibc", "2.36"), reason="wheels are made on Debian 12")
def test_the_binaries_need_nothing_newer_than_manylinux_2_34():
    binaries = [BUILD / "libadjoin.so", BUILD / "adjoin", *BUILD.glob("python/*.so")]
    too_new = re.compile(r"\b(?:GLIBC_2\.3[5-9]|GLIBCXX_3\.4\.3\d)\b.*")
    assert too_new.findall(output("objdump", "-T", *binaries)) == []
