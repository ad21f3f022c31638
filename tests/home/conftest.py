import pytest

from tests.home.deployment import ANN, BOB, configure, database, put
from tests.support import fact


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Two users on JSON files. Ann also has the agent coder, and an agent with no memory."""
    monkeypatch.setenv("DEER_FLOW_HOME", str(home := tmp_path / "home"))
    town, tea = fact("fact_77c2be01", "Lives in Exampleton"), fact("fact_3f9a10c4", "Prefers tea")
    put(home, ANN, None, town, tea)
    put(home, ANN, "coder", fact("fact_c0de0001", "Deploys to the Exampleton office"))
    put(home, BOB, None, fact("fact_b0b00001", "Visits Exampleton often"))
    (home / f"users/{ANN}/agents/idle").mkdir()
    database(home).close()
    configure(home)
    return home
