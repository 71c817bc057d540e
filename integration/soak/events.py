"""What happens to a server while it works: faults, and an operator's changes."""

import collections
import contextlib
import math
import shutil
import time

from soak.plan import ON_DOCKER, POLICIES
from soak.rig import DISK_BYTES

# For so long after a fault, a job may still fail because of it.
AFTERMATH_SECONDS = 5


class Faults:
    """Each fault lasts about the given number of seconds, and is over when its call returns."""

    def __init__(self, rig):
        self.rig = rig
        # For each thing that can break, when it last worked again. That is infinity while broken.
        self.repaired = collections.defaultdict(lambda: -math.inf)

    @contextlib.contextmanager
    def breaking(self, thing):
        self.repaired[thing] = math.inf
        yield
        self.repaired[thing] = time.monotonic()

    def was_broken(self, thing, since):
        return self.repaired[thing] > since

    def can_explain(self, job, began):
        """Whether anything that the job needs was broken after it began, or shortly before."""
        needs = ["mayfly", "disk", *(["engine"] if job.policy in ON_DOCKER else [])]
        return any(self.was_broken(thing, began - AFTERMATH_SECONDS) for thing in needs)

    def kill_mayfly(self, seconds):
        with self.rig.keeping_server, self.breaking("mayfly"):
            self.rig.server.process.kill()
            self.rig.server.process.wait()
            time.sleep(seconds / 4)
            self.rig.start_server()

    def restart_the_engine(self, seconds):
        with self.breaking("engine"):
            self.rig.engine.stop()
            time.sleep(seconds / 4)
            self.rig.engine.start()

    def stall_the_socket(self, seconds):
        with self.breaking("engine"):
            self.rig.proxy.flowing.clear()
            time.sleep(seconds)
            self.rig.proxy.flowing.set()

    def cut_the_socket(self, seconds):
        with self.breaking("engine"):
            for _ in range(round(seconds)):
                self.rig.proxy.cut()
                time.sleep(0.3)

    def fill_the_disk(self, seconds):
        ballast = self.rig.log.with_name("ballast")
        with self.breaking("disk"):
            with contextlib.suppress(OSError):
                ballast.write_bytes(bytes(DISK_BYTES))
            time.sleep(seconds / 2)
            ballast.unlink()


class Changes:
    """None of these may cost a job its reply. Each takes the dice, and may meet a fault."""

    def __init__(self, rig):
        self.rig = rig

    def reload_a_changed_policy(self, dice):
        with self.rig.keeping_server:
            self.rig.write_policy(dice.choice(list(POLICIES)))
            # It fails if the engine is away. A later reload then takes the change over.
            self.rig.server.reload()

    def reload_a_bad_policy(self, dice):
        name = dice.choice(list(POLICIES))
        with self.rig.keeping_server:
            file = self.rig.folder / f"{name}.yaml"
            text = file.read_text()
            file.write_text("version: 1\nlimits: {memory: lots}\n")
            assert not self.rig.server.reload()
            file.write_text(text)

    def rotate_the_key(self, _):
        rotated = self.rig.cli.call("keys", "rotate", "soak", "--keys=keys.json", "--grace=10s")
        assert rotated.returncode == 0, rotated.stderr
        self.rig.key = rotated.stdout.decode().strip()

    def rotate_the_log(self, _):
        logs = self.rig.rotated_logs
        if not self.rig.log.exists():
            return
        # As under logrotate, the newest rotated file stays on its disk until the next rotation.
        if logs:
            logs[-1] = self.rig.folder / logs[-1].name
            shutil.move(self.rig.log.with_name(logs[-1].name), logs[-1])
        logs.append(self.rig.log.rename(f"{self.rig.log}.{len(logs) + 1}"))
