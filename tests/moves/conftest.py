import pytest

from tests.support import build


@pytest.fixture
def plan(cli, tmp_path):
    """The answer to a command on these objects, or its complaint."""

    def run(objects, *words):
        fleet = build.write_fleet(tmp_path / "fleet.json", objects)
        ran = cli(*words, "--fleet", fleet, "--json")
        if ran.status > 1:
            return ran.err
        [answer] = ran.results
        assert ran.status == (not answer.get("met", answer.get("fits")))
        return answer

    return run
