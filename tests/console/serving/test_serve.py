import os
import re
import signal

import httpx
import pytest

from tests.support.processes import descendants, processes


def serve(stack):
    return stack.spawn("serve", "--port", str(stack.port), until="is running at").child


def worker_of(server):
    found = [pid for pid, line in descendants(server.pid).items() if "console worker" in line]
    return found[0] if found else None


def test_the_first_start_makes_a_private_home_and_shows_a_random_password_once(make_stack):
    stack = make_stack(migrated=False, worker=False)
    assert stack.home.stat().st_mode & 0o777 == 0o700
    assert (stack.home / "secret").stat().st_mode & 0o777 == 0o600
    assert httpx.get(f"{stack.url}/readyz").json()["status"] == "ok"
    stack.restart_server()
    [password] = re.findall(r"Password: (\w{24})", stack.log)
    assert "WARNING" not in stack.log.upper()
    seen = stack.python(f"""
        from agents.models import Member
        member = Member.objects.get()
        print(member.person.check_password({password!r}), member.tenant.slug, *member.roles)
    """)
    assert seen == "True default reviewer admin security"
    assert stack.cli("person", "reset-password", "admin").stdout.strip() != password


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_serve(make_stack, eventually, number):
    stack = make_stack(serve=False)
    server = serve(stack)
    children = descendants(server.pid)
    assert worker_of(server)
    server.send_signal(number)
    assert server.wait(60) == (-number if number == signal.SIGKILL else 0)
    eventually(lambda: not children.keys() & processes().keys())
    assert "Traceback" not in stack.log


def test_a_dead_worker_is_restarted_but_one_that_keeps_dying_ends_serve(make_stack, eventually):
    stack = make_stack(serve=False)
    server = serve(stack)
    first = worker_of(server)
    os.kill(first, signal.SIGKILL)
    eventually(lambda: worker_of(server) not in (None, first))
    os.kill(worker_of(server), signal.SIGKILL)
    assert server.wait(60) == 1
    assert "The worker stopped with status -9, just after a restart" in stack.log


def test_a_port_that_another_install_holds_is_reported(stack):
    done = stack.cli("serve", "--port", stack.port, check=False)
    assert done.returncode == 1
    assert done.stderr == f"pratique: Port {stack.port} is in use. Choose another with --port.\n"


def test_only_the_probes_answer_to_an_unknown_host_name(stack):
    headers = {"Host": "elsewhere.test"}
    assert httpx.get(f"{stack.url}/healthz", headers=headers).status_code == 200
    assert httpx.get(f"{stack.url}/api/v1/runs", headers=headers).status_code == 400


def test_static_files_are_served_without_being_collected(stack):
    assert httpx.get(f"{stack.url}/static/django_htmx/django-htmx.js").status_code == 200


def test_the_worker_sweeps_by_itself(make_stack, eventually):
    stack = make_stack(serve=False, env={"PRATIQUE_LOG_LEVEL": "info"})
    stack.start_worker()
    eventually(lambda: len(re.findall(r"agents\.sweep\[.*\] succeeded", stack.log)) >= 2)
    assert "WARNING" not in stack.log
