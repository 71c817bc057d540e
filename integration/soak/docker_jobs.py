"""The jobs that use the Docker socket through docker-py. They yield as those of http_jobs do."""

import contextlib

import docker
import requests
import urllib3

from soak.replies import Failed, digest, expect

NO_REPLY = (requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError)


@contextlib.contextmanager
def new_container(rig, job, command):
    """Gives a client, and the id of a container that it has started."""
    client = docker.APIClient(f"unix://{rig.docker_socket(job.policy)}", "1.44", timeout=180)
    container = None
    try:
        container = client.create_container("mayfly/python", command)["Id"]
        client.start(container)
        yield client, container
    except docker.errors.APIError as error:
        raise Failed(f"Docker's status {error.status_code}", error.explanation)
    except NO_REPLY as error:
        raise Failed("no reply", repr(error))
    finally:
        if container:
            with contextlib.suppress(*NO_REPLY):
                client.remove_container(container, force=True)
        client.close()


def raise_stated_error(client, container):
    """A container whose sandbox was lost must say so, and not blame its code."""
    error = client.inspect_container(container)["State"]["Error"]
    if error:
        raise Failed("a container's stated error", error)


def container(rig, job):
    exit_code = job.number % 3
    code = f"print({job.number}); raise SystemExit({exit_code})"
    with new_container(rig, job, ["python", "-c", code]) as (client, started):
        ended = client.wait(started)
        ended["log"] = client.logs(started).decode()
        raise_stated_error(client, started)
        expect(ended, StatusCode=exit_code, log=f"{job.number}\n")
        yield started, ("error" if exit_code else "ok", digest(ended["log"]))


def execs(rig, job):
    with new_container(rig, job, ["sleep", "120"]) as (client, started):
        wanted = ""
        for step in range(job.operations):
            wanted += f"{job.number + step}\n"
            command = ["sh", "-c", f"echo {job.number + step} >>/tmp/lines; cat /tmp/lines"]
            execution = client.exec_create(started, command)["Id"]
            printed = client.exec_start(execution).decode()
            ended = {**client.exec_inspect(execution), "output": printed}
            if "mayfly: " in printed:
                raise Failed("an exec's stated error", printed)
            expect(ended, ExitCode=0, output=wanted)
            yield f"{started}/{command[-1]}", ("ok", digest(printed))
