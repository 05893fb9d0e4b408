"""The command in a process of its own, on workers in others. All of them listen and connect on this machine."""

import contextlib
import importlib
import ipaddress
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from corpora import TRACEABLE, TraceableCorpus, checksums, write_json_lines

from keras_bert_pipelines import prepare

pytestmark = pytest.mark.integration

BIN = Path(sys.executable).parent
SETTINGS = {"dupe_factor": 3, "tokens_per_shard": 400_000}
TWO_WORKERS = "--direct_num_workers=2"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A file that is large enough to be divided, and the records that one worker makes of it."""
    folder = tmp_path_factory.mktemp("runners")
    TRACEABLE.save(folder)
    write_json_lines(folder / "corpus.jsonl", TraceableCorpus(1500, sentences=(80, 160)).texts)
    prepare(folder / "corpus.jsonl", TRACEABLE, folder / "expected", beam_args=["--direct_num_workers=1"], **SETTINGS)
    return folder


@pytest.fixture
def start(tmp_path):
    """Starts programs, and ends them with all that they started."""
    started = []

    def start(*command):
        with open(log := tmp_path / f"{len(started)}.log", "w") as errors:
            process = subprocess.Popen(
                list(map(str, command)),
                stdout=subprocess.DEVNULL,
                stderr=errors,
                cwd=tmp_path,
                start_new_session=True,
                # A shell has its background jobs ignore interrupts, and children inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        process.log = log
        started.append(process)
        return process

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def launch(start, folder, tmp_path):
    def launch(*beam_args, corpus=folder / "corpus.jsonl"):
        flags = "--input", corpus, "--vocab", folder / "vocab.txt", "--config", folder / "expected/settings.yaml"
        return start(BIN / "keras-bert", "prepare", *flags, "--output", tmp_path / "records", "--", *beam_args)

    return launch


def wait_for(condition, *running):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline
        assert all(process.poll() is None for process in running), running[0].log.read_text()
        time.sleep(0.01)
    return result


def wait_for_stage(stage, job, tmp_path):
    wait_for(lambda: list(tmp_path.glob(f"records/.keras-bert/*/*/scratch/*/progress/{stage}*")), job)


def assert_same_records(job, folder, tmp_path):
    assert job.wait(600) == 0, job.log.read_text()
    assert checksums(tmp_path / "records") == checksums(folder / "expected")


def workers_of(job):
    (parent,) = [child for child in psutil.Process(job.pid).children() if "parent" in child.cmdline()]
    return parent.children()


def have_ended(processes):
    def has_ended(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(has_ended, processes))


def listeners_during(job):
    """Every address on which the job, or a process that it started, listens at some time before it ends."""
    found, root = set(), psutil.Process(job.pid)
    while job.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):  # It ended meanwhile.
            for process in [root, *root.children(recursive=True)]:
                found |= {one.laddr for one in process.net_connections("tcp") if one.status == psutil.CONN_LISTEN}
        time.sleep(0.2)
    assert job.returncode == 0, job.log.read_text()
    return found


def assert_only_loopback(addresses, at_least):
    hosts = [ipaddress.ip_address(address.ip) for address in addresses]
    assert all((getattr(host, "ipv4_mapped", None) or host).is_loopback for host in hosts), addresses
    assert len({address.port for address in addresses}) >= at_least


@pytest.mark.parametrize(
    ("command", "option", "ports"),
    [("vocab", TWO_WORKERS, 6), ("prepare", TWO_WORKERS, 6), ("prepare", "--runner=DaskRunner", 3)],
)
def test_a_job_on_this_machine_listens_on_loopback_alone(command, option, ports, start, folder, tmp_path):
    corpus = write_json_lines(tmp_path / "small.jsonl", TraceableCorpus(20).texts)
    flags = ["--vocab", folder / "vocab.txt"] if command == "prepare" else ["--size", 100]
    job = start(BIN / "keras-bert", command, "--input", corpus, *flags, "--output", tmp_path / "output", "--", option)
    assert_only_loopback(listeners_during(job), at_least=ports)


def test_a_killed_job_is_refused_and_two_workers_then_write_what_one_does(launch, folder, tmp_path, run_cli):
    job = launch(TWO_WORKERS)
    wait_for_stage("Writing", job, tmp_path)
    workers = workers_of(job)
    assert len(workers) == 2
    job.kill()
    wait_for(lambda: have_ended(workers))
    assert list(tmp_path.glob("records/.keras-bert/*/*/draft/*.tfrecord"))
    outcome = run_cli("pretrain", "--data", tmp_path / "records", "--vocab", folder, "--output", tmp_path / "model")
    assert outcome.status == 2 and "was stopped" in outcome.stderr

    job = launch(TWO_WORKERS)
    assert_same_records(job, folder, tmp_path)
    ours = "Reading", "Pairing", "Writing", "warning", "A job that claimed"  # The last, if the claim is still fresh.
    assert [line for line in job.log.read_text().splitlines() if not line.startswith(ours)] == []


@pytest.mark.parametrize(("victim", "status", "message"), [("worker", 2, "process died"), ("job", 130, "interrupted")])
def test_a_dead_worker_or_an_interrupt_ends_the_job_with_one_message(launch, tmp_path, victim, status, message):
    job = launch(TWO_WORKERS)
    wait_for_stage("Reading", job, tmp_path)
    workers = workers_of(job)
    if victim == "worker":
        workers[0].kill()
    else:
        os.killpg(job.pid, signal.SIGINT)
    assert job.wait(120) == status
    assert message in job.log.read_text().splitlines()[-1] and "Traceback" not in job.log.read_text()
    wait_for(lambda: have_ended(workers))
    assert not list(tmp_path.glob("records/[!.]*"))


def assert_complains_once(launch, tmp_path, beam_option):
    job = launch(*beam_option, corpus=write_json_lines(tmp_path / "one.jsonl", ["D0w0. D0w1."]))
    assert job.wait(300) == 2
    (message,) = [line for line in job.log.read_text().splitlines() if not line.startswith("Reading")]
    assert message.startswith("error: the corpus is a single document") and message.endswith("objective=none.")


def test_a_local_workers_complaint_arrives_as_one_message(launch, tmp_path):
    assert_complains_once(launch, tmp_path, [TWO_WORKERS])


@pytest.fixture
def dask_key(tmp_path, monkeypatch):
    """A key, and the shipped configuration that has every process of a cluster demand it."""
    key = tmp_path / "dask.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=dask"
    subprocess.run([*request.split(), "-keyout", key, "-out", key], check=True, capture_output=True)
    importlib.import_module("distributed")  # It reads its config once, and must not keep this one for later tests.
    monkeypatch.setenv("DASK_CONFIG", str(Path(__file__).parents[3] / "examples/workers/dask.yaml"))
    return str(key)


def test_a_dask_cluster_writes_the_same_records_even_when_a_worker_is_killed(start, launch, folder, tmp_path, dask_key):
    from distributed import Client, Security

    file = tmp_path / "scheduler.json"
    loopback = "--host=tls://127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={file}"
    scheduler = start(BIN / "dask", "scheduler", "--port=0", *loopback)
    wait_for(lambda: file.exists() and file.read_text().endswith("}"), scheduler)
    address = json.loads(file.read_text())["address"]
    workers = [start(BIN / "dask", "worker", "--nthreads=1", "--no-nanny", *loopback) for _ in range(2)]
    on_dask = "--runner=DaskRunner", f"--dask_client_address={address}"

    assert address.startswith("tls://")
    security = Security(tls_ca_file=dask_key, tls_client_cert=dask_key, require_encryption=True)
    with Client(address, security=security, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
    assert_complains_once(launch, tmp_path, on_dask)
    assert_same_records(launch(*on_dask), folder, tmp_path)

    def work_done():
        return np.array([psutil.Process(worker.pid).cpu_times().user for worker in workers])

    (tmp_path / "records").rename(tmp_path / "undisturbed")
    job, before = launch(*on_dask), work_done()
    wait_for_stage("Pairing", job, tmp_path)
    workers[np.argmax(work_done() - before)].kill()  # Dask may give all of so few tasks to one. Its loss must count.
    assert not (tmp_path / "records/manifest.json").exists()
    assert_same_records(job, folder, tmp_path)


def test_a_job_server_gets_the_job_as_flink_and_spark_do_and_writes_the_same_records(start, launch, folder, tmp_path):
    file = tmp_path / "port"
    server = start(sys.executable, "-m", "apache_beam.runners.portability.local_job_service_main", "--port_file", file)
    wait_for(file.exists, server)
    options = "--runner=PortableRunner", f"--job_endpoint=localhost:{file.read_text()}", "--environment_type=LOOPBACK"
    assert_only_loopback(listeners_during(job := launch(*options)), at_least=1)
    assert_same_records(job, folder, tmp_path)
    (tmp_path / "records").rename(tmp_path / "finished")
    job = launch(*options, corpus=write_json_lines(tmp_path / "one.jsonl", ["D0w0. D0w1."]))
    assert job.wait(300) == 2
    assert job.log.read_text().splitlines()[-1].startswith("error: the corpus is a single document")
