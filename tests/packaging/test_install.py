"""The wheel, a git URL and the tarball each give a working stallblame outside the checkout."""

import sys
import zipfile

import harness
import pytest
from installed import assert_works, needs_checkout, newest_glibc_needed, succeed

pytestmark = [needs_checkout, pytest.mark.unsanitized, pytest.mark.slow]

WHEEL_LIBRARIES = "libexec/stallblame"


def make_venv(folder, *flags):
    succeed(sys.executable, "-m", "venv", *flags, folder)
    return folder


def pip(venv, *arguments, **env):
    succeed(venv / "bin" / "python", "-m", "pip", *arguments, env=harness.environment("gpu", **env))


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """Sees the system's packages, since pip otherwise refuses --user."""
    return make_venv(tmp_path_factory.mktemp("venv"), "--system-site-packages")


@pytest.fixture(scope="module")
def wheel(venv, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip(venv, "wheel", "-w", folder, harness.SOURCE)
    (made,) = folder.glob("*.whl")
    return made


def install(venv, wheel, *flags, **env):
    pip(venv, "install", "--no-index", "--ignore-installed", *flags, wheel, **env)


def test_wheel_in_a_venv(venv, wheel, tmp_path):
    install(venv, wheel)
    assert_works(venv, venv / WHEEL_LIBRARIES, tmp_path)
    pip(venv, "uninstall", "--yes", "stallblame")
    assert not [file for file in venv.rglob("*stallblame*") if file.is_file()]


def test_wheel_in_a_target_folder(venv, wheel, tmp_path):
    install(venv, wheel, "--target", tmp_path / "target")
    assert_works(tmp_path / "target", tmp_path / "target" / WHEEL_LIBRARIES, tmp_path)


def test_wheel_for_a_user(venv, wheel, tmp_path):
    install(venv, wheel, "--user", PYTHONUSERBASE=tmp_path / "user")
    assert_works(tmp_path / "user", tmp_path / "user" / WHEEL_LIBRARIES, tmp_path)


@pytest.fixture(scope="module")
def unpacked(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    (data,) = folder.glob("*.data")
    return data


def test_wheel_suits_every_python(wheel):
    assert "-py3-none-linux_" in wheel.name


def test_wheel_holds_to_its_glibc(unpacked):
    libraries = unpacked / "data" / WHEEL_LIBRARIES
    assert newest_glibc_needed(libraries / "libstallblame.so") <= (2, 17)
    if succeed("getconf", "GNU_LIBC_VERSION").stdout.split()[1] > "2.36":
        pytest.skip("the command's floor is stated for builds on Debian 12 and older")
    for file in unpacked / "scripts" / "stallblame", *libraries.iterdir():
        assert newest_glibc_needed(file) <= (2, 34), file


def test_git_url(tmp_path):
    if not (harness.SOURCE / ".git").exists():
        pytest.skip("needs a git repository")
    venv = make_venv(tmp_path / "venv")
    commit = succeed("git", "-C", harness.SOURCE, "rev-parse", "HEAD").stdout.strip()
    pip(venv, "install", f"git+{harness.SOURCE.as_uri()}@{commit}")
    assert_works(venv, venv / WHEEL_LIBRARIES, tmp_path)


def test_tarball(tmp_path):
    succeed(harness.SOURCE / "tools" / "bundle", "--build", harness.BUILD, "a.tar.gz", cwd=tmp_path)
    succeed("tar", "-xf", "a.tar.gz", cwd=tmp_path)
    (folder,) = tmp_path.glob("stallblame-*")
    assert sorted(part.name for part in folder.iterdir()) == ["bin", "lib", "share"]
    moved = folder.rename(tmp_path / "moved")
    assert_works(moved, moved / "lib", tmp_path)
