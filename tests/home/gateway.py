"""A real deer-flow 2.1 gateway on loopback, with authentication, and a model that is a script."""

import json
import os
import re
import socket
import subprocess
import threading
import time
import urllib.request
import uuid
from contextlib import contextmanager
from http.cookiejar import CookieJar
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import PATIENCE, ROOT


class _Model(BaseHTTPRequestHandler):
    """Chats with "Noted.", and extracts each `Remember: ...` as a fact and as a summary."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt, answer = json.dumps(request["messages"]), "Noted."
        if "newFacts" in prompt:
            said = re.findall(r"Remember: ([\w ]+)\.", prompt)
            labels = {"scope": "user", "durability": "durable", "authority": "descriptive"}
            usual = {"category": "context", "confidence": 0.9, **labels}
            summary = {"summary": ". ".join(said) + ".", "shouldUpdate": True, **labels}
            facts = [{"content": text, **usual} for text in said]
            answer = json.dumps({"user": {"topOfMind": summary}, "history": {}, "newFacts": facts})
        message = {"role": "assistant", "content": answer}
        choice = {"index": 0, "message": message, "delta": message, "finish_reason": "stop"}
        reply = json.dumps({"id": uuid.uuid4().hex, "model": "script", "choices": [choice]})
        streams = request.get("stream")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.end_headers()
        self.wfile.write((f"data: {reply}\n\ndata: [DONE]\n\n" if streams else reply).encode())

    def log_message(self, *arguments):
        pass


class Account:
    def __init__(self, address, email, route):
        self.address, self.email, self.cookies = address, email, CookieJar()
        direct = urllib.request.ProxyHandler({})
        self.opener = urllib.request.build_opener(
            direct, urllib.request.HTTPCookieProcessor(self.cookies)
        )
        self.id = self.call(f"/v1/auth/{route}", email=email, password=uuid.uuid4().hex)["id"]

    def call(self, route, method=None, **body):
        token = next((cookie.value for cookie in self.cookies if cookie.name == "csrf_token"), "")
        request = urllib.request.Request(
            f"{self.address}/api{route}",
            json.dumps(body).encode() if body else None,
            {"Content-Type": "application/json", "X-CSRF-Token": token},
            method=method,
        )
        with self.opener.open(request, timeout=PATIENCE) as response:
            return json.loads(response.read() or "null")

    def chat(self, text, agent=None):
        thread = self.call("/threads", metadata={})["thread_id"]
        self.call(
            f"/threads/{thread}/runs/wait",
            input={"messages": [{"role": "user", "content": text}]},
            context={"agent_name": agent} if agent else {},
        )
        return thread


def eventually(condition):
    deadline = time.monotonic() + 3 * PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@contextmanager
def gateway(python, source, root, **settings):
    """Yields the address. The home is `root/.deer-flow`, by DEER_FLOW_PROJECT_ROOT.

    `settings` go into the config's `memory`.
    """
    model = ThreadingHTTPServer(("127.0.0.1", 0), _Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    script = {
        "model": "script",
        "api_key": "none",
        "base_url": f"http://127.0.0.1:{model.server_port}/v1",
    }
    memory = {"debounce_seconds": 1, "token_counting": "char", "model": script}
    config = {
        "models": [{"name": "script", "use": "langchain_openai:ChatOpenAI", **script}],
        "sandbox": {"use": "deerflow.sandbox.local:LocalSandboxProvider"},
        "tools": [],
        "title": {"enabled": False},
        "agents_api": {"enabled": True},
        "database": {"backend": "sqlite", "sqlite_dir": ".deer-flow/data"},
        "run_events": {"backend": "db"},
        "memory": {"enabled": True, "backend_config": memory, **settings},
    }
    (root / "config.yaml").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    packages = ("", "packages/harness", "packages/extension-api")
    variables = {
        "PATH": os.environ["PATH"],
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONPATH": os.pathsep.join([str(ROOT), *(f"{source}/backend/{it}" for it in packages)]),
        "DEER_FLOW_PROJECT_ROOT": str(root),
    }
    command = [python, "-m", "uvicorn", "app.gateway.app:app", "--host", "127.0.0.1"]
    with open(log := root / "gateway.log", "w") as output:
        server = subprocess.Popen(
            [*command, "--port", str(port)], cwd=root, env=variables, stdout=output, stderr=output
        )
    try:
        eventually(lambda: "Uvicorn running" in log.read_text() or server.poll() is not None)
        assert server.poll() is None, log.read_text()
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()
        model.shutdown()
