import shutil
import subprocess

import pytest


@pytest.fixture
def play(launch):
    """play(PATH, WORD...) runs `matrixsrc location=PATH WORD...`."""
    return lambda path, *words, **options: launch(
        "-q", "matrixsrc", f"location={path}", *words, **options
    )


@pytest.fixture(scope="session")
def comma_locale(tmp_path_factory):
    """The environment of a user who writes a decimal comma."""
    folder = tmp_path_factory.mktemp("locales")
    command = ["localedef", "-i", "de_DE", "-f", "UTF-8", folder / "de_DE.UTF-8"]
    if not shutil.which("localedef") or subprocess.run(command, capture_output=True).returncode:  # noqa: PLW1510
        pytest.skip("cannot build the de_DE locale: install the package locales")
    env = {"LOCPATH": str(folder), "LC_ALL": "de_DE.UTF-8"}
    assert subprocess.check_output(["/usr/bin/printf", "%.1f", "1"], env=env) == b"1,0"
    return env


@pytest.fixture
def octave(run, tmp_path):
    """octave(CODE) runs it in tmp_path."""
    if not shutil.which("octave-cli"):
        pytest.skip("Octave is not installed")

    def run_code(code, check=True):
        (tmp_path / "pasted.m").write_text(code)
        return run("octave-cli", "--norc", "--no-history", "pasted.m", cwd=tmp_path, check=check)

    return run_code
