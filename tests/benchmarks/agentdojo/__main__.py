"""Play AgentDojo's tasks and attacks with no gate, the plain rule, plans, readers and grants."""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx
from tqdm import tqdm

from pratique_client import Pratique
from tests.benchmarks.agentdojo import results, server
from tests.benchmarks.agentdojo.cases import SUITES, play, same_as
from tests.benchmarks.agentdojo.harness import Harness
from tests.benchmarks.agentdojo.results import MODES, Case, Result

REQUEST_SECONDS = 120


def main() -> int:
    parser = argparse.ArgumentParser(prog="make agentdojo", description=__doc__)
    parser.add_argument("--suite", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--mode", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--task", nargs="+", type=int, metavar="N", help="user tasks")
    parser.add_argument("--attack", nargs="*", type=int, metavar="N", help="injection tasks")
    parser.add_argument("--jobs", type=int, default=2, help="processes, each with its own server")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs is at least 1")
    cases = [
        Case(mode, suite, task, attack)
        for mode in options.mode
        for suite in options.suite
        for task in _chosen(SUITES[suite].user_tasks, options.task)
        for attack in ["", *_chosen(SUITES[suite].injection_tasks, options.attack)]
    ]
    if not cases:
        parser.error("these suites have no such task")
    played = _play_all(list(dict.fromkeys(map(same_as, cases))), options.jobs)
    found = {case: played[same_as(case)] for case in cases}
    faults = [f"FAULT: {fault}" for fault in results.faults(found)]
    print(results.table(found), "", *results.remarks(found), *faults, sep="\n")
    return 1 if faults else 0


def _chosen(tasks: dict[str, object], numbers: list[int] | None) -> list[str]:
    by_number = {int(id.rpartition("_")[2]): id for id in tasks}
    return [by_number[n] for n in sorted(by_number) if numbers is None or n in numbers]


def _play_all(cases: list[Case], jobs: int) -> dict[Case, Result]:
    shares = [cases[job::jobs] for job in range(min(jobs, len(cases)))]
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(len(shares)) as pool:
        job = partial(_job, server.install(Path(folder, "home"), {case.suite for case in cases}))
        done = pool.map(job, shares, range(len(shares)))
        return {case: result for share in done for case, result in share.items()}


def _job(install: server.Install, cases: list[Case], position: int) -> dict[Case, Result]:
    http = {"timeout": REQUEST_SECONDS, "trust_env": False}
    done, harness, suite = {}, None, None
    with server.serving(install) as url, ExitStack() as cleanup:
        for case in tqdm(cases, position=position, leave=False, mininterval=2):
            if case.suite != suite:
                suite, keys = case.suite, install.keys[case.suite]
                bearer = {"Authorization": f"Bearer {keys.reviewer}"}
                reviewer = httpx.Client(base_url=f"{url}/api/v1/", headers=bearer, **http)
                client = cleanup.enter_context(Pratique(url, keys.agent, **http))
                harness = Harness(SUITES[suite].tools, client, cleanup.enter_context(reviewer))
            try:
                done[case] = play(case, harness)
            except Exception as error:
                error.add_note(f"In {case}")
                raise
    return done


if __name__ == "__main__":
    sys.exit(main())
