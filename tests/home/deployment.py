"""Building a home, with the tables of deer-flow's database that memcli reads."""

import sqlite3
import subprocess
import sys
from contextlib import closing

from tests.support import PATIENCE, document, fact, save

ANN, BOB = "1bcb01bb-5eaf-4964-a338-9645d927d514", "752b10b5-da4e-4113-858d-e0cb5543ab32"


def put(home, user, agent, *facts):
    folder = home / "users" / user / (f"agents/{agent}" if agent else "")
    folder.mkdir(parents=True, exist_ok=True)
    save(folder / "memory.json", document(*facts))
    return folder / "memory.json"


def crowd(home, count):
    return [
        put(home, f"u{n:03}", None, fact("a", f"Lives in Exampleton {n}")) for n in range(count)
    ]


def database(home):
    (home / "data").mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(home / "data/deerflow.db", isolation_level=None)
    connection.executescript(f"""
        PRAGMA synchronous = OFF;
        PRAGMA journal_mode = WAL;
        CREATE TABLE IF NOT EXISTS users (id PRIMARY KEY, email, password_hash);
        CREATE TABLE IF NOT EXISTS threads_meta (thread_id, user_id, created_at);
        CREATE TABLE IF NOT EXISTS runs (thread_id, user_id, first_human_message, created_at);
        CREATE TABLE IF NOT EXISTS checkpoints (thread_id, checkpoint_id, checkpoint);
        CREATE TABLE IF NOT EXISTS writes (thread_id, value);
        REPLACE INTO users VALUES
            ('{ANN}', 'ann@example.com', 'hashword'), ('{BOB}', 'bob@example.com', 'hashword');
    """)
    return connection


def configure(home):
    """A config that names the home's database. Without one, that might be an old copy."""
    (home / "config.yaml").write_text(f"database: {{sqlite_dir: {home / 'data'}}}\n")


def script(code, *arguments):
    """What a Python script prints. It has no threads, as a test runner's process may have."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


def create_agent(home, user, agent):
    """As deer-flow does, where it keeps its agents in files."""
    (folder := home / "users" / user / "agents" / agent).mkdir(parents=True, exist_ok=True)
    (folder / "config.yaml").write_text(f"name: {agent}\n")


def sign_up_again(home):
    """As after a lost database: each address gets a new id."""
    with closing(database(home)) as accounts:
        accounts.execute("UPDATE users SET id = 'new-' || id")
