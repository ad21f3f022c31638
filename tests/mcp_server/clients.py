"""The SDK's own client, in version 1 or 2, behind plain calls."""

import json
import os
from contextlib import ExitStack, asynccontextmanager, contextmanager

import pytest

from tests.support import COMMAND

mcp = pytest.importorskip("mcp")
blocking = pytest.importorskip("anyio.from_thread")


class Client:
    """`call` gives a tool's answer, and `refused` the text of its error."""

    def __init__(self, portal, session):
        self._portal, self._session = portal, session

    def tools(self):
        listed = self._portal.call(self._session.list_tools).model_dump(by_alias=True)
        return {tool["name"]: tool for tool in listed["tools"]}

    def call(self, tool, **arguments):
        result = self._result(tool, arguments)
        assert not result["isError"], result
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        return result["structuredContent"]

    def refused(self, tool, **arguments):
        result = self._result(tool, arguments)
        assert result["isError"], result
        return result["content"][0]["text"]

    def _result(self, tool, arguments):
        return self._portal.call(self._session.call_tool, tool, arguments).model_dump(by_alias=True)


@contextmanager
def clients():
    """Gives `connect(name, server)`. A server is an object, or the arguments of the command."""
    with blocking.start_blocking_portal() as portal, ExitStack() as stack:

        def connect(name, server):
            session = portal.wrap_async_context_manager(_session(name, server))
            return Client(portal, stack.enter_context(session))

        yield connect


@asynccontextmanager
async def _session(name, server):
    client_info = mcp.types.Implementation(name=name, version="1")
    if is_process := isinstance(server, list):
        arguments = [*COMMAND[1:], "mcp", *map(str, server)]
        process = mcp.StdioServerParameters(command=COMMAND[0], args=arguments, env={**os.environ})
        server = mcp.stdio_client(process)
    if hasattr(mcp, "Client"):
        async with mcp.Client(server, client_info=client_info) as session:
            yield session
    elif is_process:
        async with (
            server as streams,
            mcp.ClientSession(*streams, client_info=client_info) as session,
        ):
            await session.initialize()
            yield session
    else:
        from mcp.shared.memory import create_connected_server_and_client_session as in_process

        async with in_process(server, client_info=client_info) as session:
            yield session
