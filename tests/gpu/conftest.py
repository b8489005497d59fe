"""Records each GPU program once, however many tests read its report."""

import harness
import pytest
import toolkit


@pytest.fixture(scope="session")
def finished_runs():
    return {}


@pytest.fixture
def recorded(finished_runs, tmp_path_factory):
    """Call it with a command, whose program is relative to the build, to get its Run."""

    def record(command, flags=(), **env):
        key = (command, *flags, *sorted(env.items()))
        path, *arguments = command.split()
        program = harness.BUILD / path
        if not program.exists():
            pytest.skip(f"{path} was not built")
        if key not in finished_runs:
            name = "_".join([program.name, *arguments, *(flag.strip("-") for flag in flags), ""])
            env["LD_LIBRARY_PATH"] = toolkit.library_path()
            finished_runs[key] = harness.record(
                tmp_path_factory.mktemp(name) / "recording",
                program,
                *arguments,
                driver="gpu",
                flags=flags,
                env=env,
                timeout=60,
            )
        run = finished_runs[key]
        # pytest shows this only beside a failure.
        print(f"$ {command}\n{run.stdout}{run.text}")
        return run

    return record
