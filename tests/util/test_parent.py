import subprocess
import sys

import pytest

# As on Windows, `getppid` goes on naming the dead parent.
AS_ON_WINDOWS = "sys.platform = 'win32'; os.getppid = lambda: parent"
CHILD = """
import os, sys, time
from rightvoice.util.parent import when_parent_dies
parent = int(sys.argv[1])
{disguise}
when_parent_dies(parent, lambda: (print("left", flush=True), os._exit(0)))
time.sleep(0.5)
print("watching", flush=True)
time.sleep(60)
"""
PARENT = "import os, subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1], str(os.getpid())])"


@pytest.mark.parametrize("disguise", ["", AS_ON_WINDOWS])
def test_a_child_stays_while_its_parent_lives_and_leaves_when_it_is_killed(disguise):
    command = [sys.executable, "-c", PARENT, CHILD.format(disguise=disguise)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
        assert parent.stdout.readline() == "watching\n"
        parent.kill()
        parent.wait()
        assert parent.stdout.read() == "left\n"


def test_a_systems_process_does_not_import_loky():
    code = "import sys, rightvoice.systems.run.hosted; sys.exit('loky' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
