"""Starts MPI jobs: in a network namespace of their own where possible, and else on loopback."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent

OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_pml": "ob1",
    # The ranks give way by themselves, and more cleverly on a crowded machine.
    "OMPI_MCA_mpi_yield_when_idle": "0",
    # Seconds between the signals that end a failed job.
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OPENBLAS_NUM_THREADS": "1",
}


@functools.cache
def why_no_namespaces(hosts):
    trial = subprocess.run(
        [HERE / "isolated", str(hosts), "true"], capture_output=True, text=True, check=False
    )
    return trial.stderr.strip() or "no reason given" if trial.returncode else None


class Jobs:
    def __init__(self, run, build_dir, asan_runtime, folder):
        self.run, self.asan_runtime, self.folder = run, asan_runtime, folder
        self.tools, self.tests = build_dir / "tools", build_dir / "tests"

    def workers(self, count, *options, patience=60000):
        """Only a test of the patience wants a loaded machine to exhaust it."""
        patience = [f"--patience={patience}"] if patience else []
        return ["-n", count, self.tools / "gpumatmul-worker", *patience, *options]

    def faulty_worker(self, *options):
        return ["-n", 1, self.tests / "mpi/faulty-worker", *options]

    def launch(self, line):
        """The first rank under gst-launch, for a line without quotes."""
        preload = ["-x", f"LD_PRELOAD={self.asan_runtime}"] if self.asan_runtime else []
        return [*preload, "gst-launch-1.0", "--no-fault", "-q", *line.split()]

    def __call__(self, first, *others, hosts=0, env=None, **how):
        """Runs the first rank and each further group of ranks; the rest is as for `run`."""
        if hosts and why_no_namespaces(hosts):
            pytest.skip(f"network namespaces cannot be made: {why_no_namespaces(hosts)}")
        command = [] if why_no_namespaces(hosts) else [HERE / "isolated", hosts]
        command += ["mpirun", "--bind-to", "none", "-n", 1, *first]
        for group in others:
            command += [":", *group]
        environment = {**OPEN_MPI, "GMM_TEST_FOLDER": str(self.folder), **(env or {})}
        if self.asan_runtime:
            environment["LSAN_OPTIONS"] = f'suppressions="{HERE}/leaks.supp":print_suppressions=0'
        return self.run(*command, env=environment, cwd=self.folder, **how)

    def cases(self, first, *others, backend="cpu", env=None, **how):
        """Runs a g_test program as the first rank, and gives the cases that passed."""
        env = {"GMM_TEST_WORKERS": backend, "G_DEBUG": "", **(env or {})}
        result = self([*first, "--tap"], *others, env=env, **{"timeout": 600, **how})
        lines = result.stdout.splitlines()
        assert not [line for line in lines if line.startswith("not ok") or "FAILED" in line], (
            result.stdout + result.stderr
        )
        return [line.split()[2] for line in lines if line.startswith("ok ") and "SKIP" not in line]


@pytest.fixture
def job(run, build_dir, asan_runtime, tmp_path):
    if not (build_dir / "tools/gpumatmul-worker").exists():
        pytest.skip("this build has no MPI back end")
    if not shutil.which("mpirun"):
        pytest.skip("mpirun is not installed")
    return Jobs(run, build_dir, asan_runtime, tmp_path)


@pytest.fixture
def few_trials(asan_runtime):
    return {"GMM_TEST_CASES": os.environ.get("GMM_TEST_CASES") or ("3" if asan_runtime else "24")}
