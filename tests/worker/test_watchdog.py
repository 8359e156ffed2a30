"""The watchdog, stepped one check at a time, with a real process in place of the job process."""

import subprocess
import sys

import psutil
import pytest

from pianoscript_worker.watchdog import CANCEL_TIMEOUT_S, CHECK_INTERVAL_S, IDLE_TIMEOUT_S, Watchdog
from tests.support.jobs import add_job, open_store
from tests.support.servers import TIMEOUT_S, kill_process_tree

STALL_S = 2
JOB_SCRIPT = """
import os, sys, time
print(os.getpid(), flush=True)
for line in sys.stdin:
    deadline = time.process_time() + float(line)
    while time.process_time() < deadline: pass
    print(flush=True)
"""
LAUNCHER_SCRIPT = "import subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]])"


class WatchedJob:
    """A running job whose process is a grandchild, as in a virtual environment on Windows."""

    def __init__(self, store, launcher):
        self.store, self.launcher, self.watchdog = store, launcher, Watchdog(store, "worker")
        self.id, self.process = add_job(store), psutil.Process(int(launcher.stdout.readline()))
        self.watchdog.send_heartbeat()
        store.workers.update_worker("worker", pid=self.process.pid, token="token")
        store.jobs.claim_next_job("token")
        self.watchdog.check_job_process()

    def run_checks(self, elapsed_s, cpu_share=0.0):
        """Run the checks of `elapsed_s`, giving the process `cpu_share` of a CPU, and return the job's status."""
        for _ in range(round(elapsed_s / CHECK_INTERVAL_S)):
            if cpu_share:
                print(cpu_share * CHECK_INTERVAL_S, file=self.launcher.stdin, flush=True)
                self.launcher.stdout.readline()
            self.watchdog.check_job_process()
        return self.store.jobs.get_job(self.id).status

    def assert_killed(self):
        self.launcher.wait(TIMEOUT_S)
        assert not self.process.is_running()


@pytest.fixture
def job(tmp_path):
    command = [sys.executable, "-c", LAUNCHER_SCRIPT, "-c", JOB_SCRIPT]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as launcher:
        yield WatchedJob(open_store(tmp_path, lease_s=1, stall_s=STALL_S), launcher)
        kill_process_tree(launcher)


def test_a_blocked_process_is_killed_after_the_stall_timeout(job):
    assert job.run_checks(STALL_S) == "running"
    assert job.run_checks(1) == "failed"
    job.assert_killed()


def test_a_process_in_an_endless_loop_is_killed_after_the_stall_timeout(job):
    assert job.run_checks(STALL_S - 0.5, cpu_share=1) == "running"
    assert job.run_checks(0.75, cpu_share=1.2) == "failed"
    job.assert_killed()


def test_time_spent_waiting_for_a_cpu_is_not_a_stall(job):
    assert job.run_checks(3 * STALL_S, cpu_share=0.1) == "running"


def test_a_cancelled_job_has_the_whole_cancel_timeout_whatever_the_lease(job, caplog):
    job.run_checks(STALL_S)
    job.store.jobs.cancel_job(job.id)
    job.run_checks(CANCEL_TIMEOUT_S)
    assert "stalled" not in caplog.text
    assert job.run_checks(1) == "cancelled"
    job.assert_killed()


def test_the_job_of_a_process_that_exited_is_requeued(job):
    job.process.kill()
    job.assert_killed()
    assert job.run_checks(CHECK_INTERVAL_S) == "queued"
    assert (job.store.jobs.get_job(job.id).crashes, job.store.workers.list_ready_workers()) == (1, [])


def test_an_idle_process_is_killed_only_if_it_handles_no_message(job, caplog):
    job.store.workers.update_worker("worker", token=None)
    for _ in range(2):
        job.store.workers.increment_steps("worker", pid=job.process.pid, device="cpu")
        job.run_checks(IDLE_TIMEOUT_S, cpu_share=0.01)
    assert "handles no messages" not in caplog.text
    job.run_checks(1)
    job.assert_killed()
