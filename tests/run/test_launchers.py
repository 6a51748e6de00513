"""The share that --shard auto takes under mpirun, srun, batch scripts and job arrays."""

import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import BUILD, SUBPIX, moving_frames, subpix, write_folder

PIV = "piv", "in", "--passes", 32
AUTO = *PIV, "-o", "part.csv", "--shard", "auto"
BATCH = {"SLURM_JOB_ID": 36, "SLURM_PROCID": 0, "SLURM_LOCALID": 0, "SLURM_NTASKS": 8}


@pytest.fixture
def frames():
    write_folder("in", moving_frames(11))


def text_of(path):
    return Path(path).read_text()


def srun(rank, count):
    return BATCH | {"SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": count}


def open_mpi(rank, count):
    """Slurm's own variables describe the step that runs mpirun's daemon on each node."""
    return srun(0, 5) | {"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": count}


def mpich(rank, count):
    return srun(0, 1) | {"PMI_RANK": rank, "PMI_SIZE": count}


def array_task(index, indices, step=1):
    values = {"ID": index, "MIN": min(indices), "MAX": max(indices), "COUNT": len(indices)}
    return {f"SLURM_ARRAY_TASK_{name}": value for name, value in (values | {"STEP": step}).items()}


def shard_taken(env, **options):
    return re.search(r"shard (\d+/\d+) takes", subpix(*AUTO, env=env, **options).log)[1]


def assert_shards_make_one_run():
    subpix("merge", "part.csv")
    subpix(*PIV, "-o", "one.csv")
    assert text_of("one.csv") == text_of("part.csv")


@pytest.mark.parametrize("launcher", ["mpirun.openmpi", "mpirun.mpich"])
def test_ranks_come_from_mpirun(frames, launcher):
    if not shutil.which(launcher):
        pytest.skip(f"{launcher} is not installed")
    options = ["--allow-run-as-root", "--oversubscribe", "--mca", "plm", "isolated"]
    words = [launcher, *(options if "open" in launcher else []), "-n", 3, SUBPIX, *PIV]
    subprocess.run([*map(str, words), "-o", "part.csv", "--shard", "auto"], check=True)
    subpix("merge", "part.csv")
    subpix(*PIV, "-o", "one.csv")
    assert Path("part.2.csv").exists() and text_of("one.csv") == text_of("part.csv")


def test_slurms_ranks_take_a_nodes_gpus_in_turn(frames):
    env = {
        "SUBPIX_CUDA_RUNTIME": BUILD / "libstand_in_cuda.so",
        "SUBPIX_NVRTC_RUNTIME": BUILD / "libstand_in_cuda.so",
        "SUBPIX_CACHE_ENABLE": 0,
        "STAND_IN_TWO_GPUS": 1,
        "SLURM_PROCID": 7,
        "SLURM_STEP_NUM_TASKS": 8,
        "SLURM_LOCALID": 3,
    }
    words = *PIV, "-o", "part.csv", "--shard", "auto"
    assert "shard 7/8" in subpix(*words, env=env).log and Path("part.7.csv").exists()
    assert "on cuda:1" in subpix(*words, "--force", "--device", "auto", env=env, status=3).log


@pytest.mark.parametrize("env", [BATCH, {"SLURM_JOB_ID": 36, "SLURM_NTASKS": 8}, srun(0, 1)])
def test_a_lone_process_in_a_job_does_all_the_work(frames, env):
    assert shard_taken(env) == "0/1"
    assert_shards_make_one_run()


@pytest.mark.parametrize("indices", [range(3), range(1, 4), range(1, 10, 4), range(200000, 200002)])
def test_an_arrays_tasks_are_shards(frames, indices):
    taken = [shard_taken(BATCH | array_task(k, indices, indices.step)) for k in indices]
    assert taken == [f"{i}/{len(indices)}" for i in range(len(indices))]
    assert_shards_make_one_run()


@pytest.mark.parametrize("launcher", [srun, open_mpi, mpich])
def test_ranks_divide_their_array_tasks_share(frames, launcher):
    tasks = [array_task(k, [1, 2]) for k in (1, 2)]
    taken = [shard_taken(task | launcher(rank, 3)) for task in tasks for rank in range(3)]
    assert taken == [f"{i}/6" for i in range(6)]
    assert_shards_make_one_run()


@pytest.mark.parametrize("indices", [[1, 5, 9], [1, 2, 7], [0], [5]])
def test_an_array_with_gaps_or_of_one_task_is_refused(frames, indices):
    for index in indices:
        log = subpix(*AUTO, env=BATCH | array_task(index, indices), status=2).log
        assert "--array=0-7" in log and "--shard I/N" in log
    assert os.listdir() == ["in"]


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"SLURM_ARRAY_TASK_ID": 2}, "--shard I/N"),
        (array_task(5, [0, 2, 4, 5, 8], step=2), "--shard I/N"),
        ({"SLURM_PROCID": 3}, "--shard I/N"),
        ({"PMIX_RANK": 0}, "--shard I/N"),
        ({"PMI_RANK": 0}, "--shard I/N"),
        (srun(4, 4), "--shard I/N"),
        (srun(0, 70000) | array_task(0, range(70000)), "start fewer"),
    ],
)
def test_a_share_that_cannot_be_known_is_refused(frames, env, cause):
    assert cause in subpix(*AUTO, env=BATCH | env, status=2).log
    assert os.listdir() == ["in"]


def test_the_shell_of_srun_pty_does_not_stand_for_all_its_tasks(frames):
    env = srun(0, 4) | {"SLURM_PTY_PORT": 1}
    ours, theirs = pty.openpty()
    assert "plain srun" in subpix(*AUTO, env=env, stdin=theirs, status=2).log
    assert shard_taken(env | srun(0, 1), stdin=theirs) == "0/1"
    os.close(ours)
    os.close(theirs)
    assert shard_taken(env | srun(1, 4)) == "1/4"  # an srun that such a shell has started
