"""Runs one turn with the official Python SDK's WebSocket client, allowing every dialog.

Usage: python ws_client.py URL TOKEN. Prints the agent's text and the stop reason.
"""

import asyncio
import os
import sys
from typing import Any, cast

from acp.schema import AgentMessageChunk, PermissionOption, TextContentBlock
from acp.ws.client import create_websocket_stream

import acp


class Editor:
    async def session_update(self, update: object, **_: Any) -> None:
        if isinstance(update, AgentMessageChunk) and isinstance(update.content, TextContentBlock):
            print(update.content.text)

    async def request_permission(self, options: list[PermissionOption], **_: Any) -> dict[str, Any]:
        print("dialog")
        return {"outcome": {"outcome": "selected", "optionId": options[0].option_id}}


async def main(url: str, token: str) -> None:
    stream = await create_websocket_stream(url, headers={"Authorization": f"Bearer {token}"})
    agent = acp.connect_to_agent(cast(acp.Client, Editor()), stream)
    await agent.initialize(protocol_version=1)
    session = await agent.new_session(cwd=os.getcwd(), mcp_servers=[])
    prompt = TextContentBlock(type="text", text="Write the file")
    print((await agent.prompt(session_id=session.session_id, prompt=[prompt])).stop_reason)
    await agent.close()


asyncio.run(main(*sys.argv[1:]))
